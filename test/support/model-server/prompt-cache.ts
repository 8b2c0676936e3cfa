import { createHash } from 'node:crypto';
import { tokensIn } from './transcript.ts';
import type { Usage } from './types.ts';

/** One block of a prompt, in the order in which the model reads them. */
export interface CacheBlock {
  content: unknown;
  /** Whether the request stores the prefix that ends here. */
  isWritten: boolean;
  /** Whether a stored prefix that ends here is found. */
  isRead: boolean;
}

const SMALLEST_ENTRY_TOKENS = 1024;
const MARKERS = ['cache_control', 'prompt_cache_breakpoint'];

export class PromptCache {
  readonly #entries = new Set<string>();

  /**
   * What a prompt reads and writes. Only requests with the same `scope` share entries. What it writes can be read once `store` is
   * called, as its reply starts, so requests that are sent together all pay to write.
   */
  lookUp(scope: string, blocks: CacheBlock[]): { usage: Omit<Usage, 'output'>; store: () => void } {
    const hash = createHash('sha256').update(scope);
    let tokens = 0;
    const prefixes = blocks.map((block) => {
      const json = JSON.stringify(block.content, (key, value: unknown) => (MARKERS.includes(key) ? undefined : value));
      tokens += tokensIn(json.length);
      return { ...block, key: hash.update(json).copy().digest('hex'), tokens };
    });
    const cacheRead = prefixes.findLast(({ isRead, key }) => isRead && this.#entries.has(key))?.tokens ?? 0;
    const written = prefixes.filter((prefix) => prefix.isWritten && prefix.tokens >= SMALLEST_ENTRY_TOKENS);
    const cached = Math.max(cacheRead, written.at(-1)?.tokens ?? 0);
    return {
      usage: { input: tokens - cached, cacheRead, cacheWrite: cached - cacheRead },
      store: () => written.forEach(({ key }) => this.#entries.add(key)),
    };
  }
}
