import type { OpenAiModel } from '../openai/models.ts';
import type { CacheBlock } from '../prompt-cache.ts';
import { Rejection } from '../rejection.ts';
import { isFromModel, type InputPart, type Item, type ResponsesRequest } from './request.ts';

/** The implicit breakpoint takes the fourth. */
const MAX_EXPLICIT_BREAKPOINTS = 3;

export function checkBreakpoints({ input }: ResponsesRequest, model: OpenAiModel): void {
  const count = input.flatMap(inputPartsOf).filter((part) => part.prompt_cache_breakpoint).length;
  if (count > 0 && model.caches !== 'at-breakpoints')
    throw new Rejection('prompt_cache_breakpoint is not supported on this model', { code: 'invalid_parameter' });
  if (count > MAX_EXPLICIT_BREAKPOINTS) throw new Rejection('A request can write at most four cache breakpoints.');
}

/** From GPT-5.6 a prefix is matched only at an explicit breakpoint, or at the end of a user's or a tool's message. */
export function cacheBlocks({ tools, instructions, input }: ResponsesRequest, { caches }: OpenAiModel): CacheBlock[] {
  const anywhere = { isWritten: caches === 'anywhere', isRead: caches === 'anywhere' };
  const blocks = input.flatMap((item): CacheBlock[] => {
    if (isFromModel(item) || caches === 'never') return [{ content: item, ...anywhere }];
    return inputPartsOf(item).map((content, at, all) => {
      const isMarked = caches === 'anywhere' || Boolean(content.prompt_cache_breakpoint);
      const endsMessage = at === all.length - 1;
      const isImplicit = endsMessage && item === input.at(-1);
      return { content, isWritten: isMarked || isImplicit, isRead: isMarked || endsMessage };
    });
  });
  return [{ content: [tools, instructions], ...anywhere }, ...blocks];
}

function inputPartsOf(item: Item): InputPart[] {
  if (item.type === 'function_call_output') return item.output;
  return item.type === 'message' && item.role !== 'assistant' ? item.content : [];
}
