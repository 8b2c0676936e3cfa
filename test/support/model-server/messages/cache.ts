import type { CacheBlock } from '../prompt-cache.ts';
import type { Block, MessagesRequest } from './request.ts';

const LOOK_BACK_BLOCKS = 20;

/** An entry ends at a marker, and is found within 20 blocks before one. */
export function cacheBlocks({ tools, system, messages }: MessagesRequest): CacheBlock[] {
  const blocks = [...tools, ...system, ...messages.flatMap<Block>(({ content }) => content)];
  const marks = blocks.map((block) => 'cache_control' in block && Boolean(block.cache_control));
  return blocks.map((content, at) => ({
    content,
    isWritten: marks[at]!,
    isRead: marks.slice(at, at + LOOK_BACK_BLOCKS).includes(true),
  }));
}
