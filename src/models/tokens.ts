import type { Message } from '../core/messages.ts';
import type { ModelRequest } from './model.ts';
import type { Counted } from './worst-case.ts';

const TOKENS_AN_IMAGE = 2500;
/** For the role, the ids and the punctuation around each part. */
const TOKENS_A_PART = 25;
/** The time to encode one unbroken run grows with its square. */
const SLICE = 2000;
const CACHED_WORDS = 5000;

/** The size of a request: the provider's own count as far as that goes, and a tokenizer's for the rest. */
export async function tokensOf(
  { system, tools, messages }: Pick<ModelRequest, 'system' | 'tools' | 'messages'>,
  counted: Counted | undefined,
): Promise<number> {
  const count = await counter();
  const known = counted?.tokens ?? count(system) + count(JSON.stringify(tools));
  const ofMessage = (message: Message): number[] =>
    (message.role === 'assistant' ? message.parts : message.content).map((part) =>
      part.type === 'image'
        ? TOKENS_AN_IMAGE
        : TOKENS_A_PART + count(part.type === 'call' ? part.arguments : part.text),
    );
  return messages
    .slice(counted?.messages)
    .flatMap(ofMessage)
    .reduce((sum, tokens) => sum + tokens, known);
}

/** Its tables take time and memory, so they are loaded only when a window is nearly full. */
async function counter(): Promise<(words: string) => number> {
  const { countTokens, setMergeCacheSize } = await import('gpt-tokenizer/encoding/cl100k_base');
  setMergeCacheSize(CACHED_WORDS);
  const asText = { disallowedSpecial: new Set<string>() };
  return (words) => {
    let tokens = 0;
    for (let at = 0; at < words.length; at += SLICE) tokens += countTokens(words.slice(at, at + SLICE), asText);
    return tokens;
  };
}
