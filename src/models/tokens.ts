import type { ModelRequest } from './model.ts';
import { uncountedParts, type CountedPrefix } from './worst-case.ts';

const TOKENS_PER_IMAGE = 2500;
/** Overhead of each part of a message: its role, ids and punctuation. */
const TOKENS_PER_PART = 25;
/** Text is tokenized in slices, because the time to encode an unbroken run grows with the square of its length. */
const CHUNK = 2000;
const CACHED_WORDS = 5000;

/** Estimates a request's tokens: the provider's count for the prefix in `counted`, plus a tokenizer's for the rest. */
export async function estimateTokens(
  { system, tools, messages }: Pick<ModelRequest, 'system' | 'tools' | 'messages'>,
  counted: CountedPrefix | undefined,
): Promise<number> {
  const count = await loadCounter();
  const known = counted?.tokens ?? count(system) + count(JSON.stringify(tools));
  return uncountedParts(messages, counted).reduce((sum, part) => {
    if (part.type === 'image') return sum + TOKENS_PER_IMAGE;
    return sum + TOKENS_PER_PART + count(part.type === 'call' ? part.arguments : part.text);
  }, known);
}

/** Loads the tokenizer. Its tables take time and memory, so this happens only when a context window is nearly full. */
async function loadCounter(): Promise<(text: string) => number> {
  const { countTokens, setMergeCacheSize } = await import('gpt-tokenizer/encoding/cl100k_base');
  setMergeCacheSize(CACHED_WORDS);
  const asText = { disallowedSpecial: new Set<string>() };
  return (text) => {
    let tokens = 0;
    for (let at = 0; at < text.length; at += CHUNK) tokens += countTokens(text.slice(at, at + CHUNK), asText);
    return tokens;
  };
}
