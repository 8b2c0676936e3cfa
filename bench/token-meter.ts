/* Counts the tokens of real requests with one tokenizer, and passes them through the providers' rules for a prompt cache. */
import { createHash } from 'node:crypto';
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';
import type { TokenCounts } from '../src/core/usage.ts';
import { partsOf, type Body, type Item, type Script } from './model.ts';

const LOOK_BACK_BLOCKS = 20;
const SMALLEST_ENTRY_TOKENS = 1024;

/** A piece of a prompt. */
interface Block {
  text: string;
  /** Whether the request stores the prefix that ends here, and whether it would find one. */
  isWritten: boolean;
  isRead: boolean;
}

export class TokenMeter {
  readonly requests: (TokenCounts & { model: string; isFirst: boolean })[] = [];
  readonly #cache = new Set<string>();

  /** What a request stores can be read once its reply has started, so requests that are sent together all pay to write. */
  around(script: Script): Script {
    return (asked) => {
      const answer = script(asked);
      const { body, results, isForTitle } = asked;
      if (isForTitle) return answer;
      const prefixes = prefixesOf(body);
      const written = prefixes.filter(({ isWritten, tokens }) => isWritten && tokens >= SMALLEST_ENTRY_TOKENS);
      const read = prefixes.findLast(({ isRead, key }) => isRead && this.#cache.has(key))?.tokens ?? 0;
      const cached = Math.max(read, written.at(-1)?.tokens ?? 0);
      this.requests.push({
        model: body.model,
        isFirst: results.length === 0,
        inputTokens: (prefixes.at(-1)?.tokens ?? 0) - cached,
        cacheReadTokens: read,
        cacheWriteTokens: cached - read,
        outputTokens: countTokens((answer.calls ?? []).map(textOf).join('')),
      });
      const onStart = (): void => {
        for (const { key } of written) this.#cache.add(key);
        answer.onStart?.();
      };
      return { ...answer, onStart };
    };
  }
}

function prefixesOf(body: Body): (Block & { key: string; tokens: number })[] {
  const hash = createHash('sha256').update(`${body.model} ${body.prompt_cache_key}`);
  let tokens = 0;
  return (body.messages ? messagesBlocks(body) : responsesBlocks(body)).map((block) => {
    tokens += countTokens(block.text);
    return { ...block, key: hash.update(block.text).copy().digest('hex'), tokens };
  });
}

/** Anthropic stores a prefix at a marker, and finds one within 20 blocks before a marker. */
function messagesBlocks({ tools = [], system = [], messages = [] }: Body): Block[] {
  // Claude Code puts a header that differs for each session in its system prompt. It is taken to be no part of the prompt.
  const prompt = system.filter(({ text }) => !text?.startsWith('x-anthropic-billing-header'));
  const loaded = tools.filter((tool) => !tool.defer_loading);
  const items = [...loaded, ...prompt, ...messages.flatMap(partsOf)];
  return items.map((item, at) => ({
    text: at < loaded.length ? JSON.stringify({ ...item, cache_control: undefined }) : textOf(item),
    isWritten: Boolean(item.cache_control),
    isRead: items.slice(at, at + LOOK_BACK_BLOCKS).some((later) => later.cache_control),
  }));
}

/** OpenAI stores a prefix at a marker and at the request's end, and finds one at a marker or at the end of a message. */
function responsesBlocks({ tools = [], instructions = '', input = [] }: Body): Block[] {
  const blocks = input.flatMap((item) =>
    (Array.isArray(item.output) ? item.output : partsOf(item)).map((part, at, parts) => {
      const [isMarked, endsMessage] = [Boolean(part.prompt_cache_breakpoint), at === parts.length - 1];
      return {
        text: textOf(part),
        isWritten: isMarked || (endsMessage && item === input.at(-1)),
        isRead: isMarked || endsMessage,
      };
    }),
  );
  return [{ text: JSON.stringify(tools) + instructions, isWritten: false, isRead: false }, ...blocks];
}

/** What the model reads of an item, without ids and the escapes of JSON. */
function textOf({ name = '', text, content, output, input, arguments: json, tools }: Item): string {
  const inner = text ?? content ?? output ?? json;
  if (Array.isArray(inner)) return inner.map(textOf).join('\n');
  const said = inner ?? input ?? tools ?? '';
  return name + (typeof said === 'string' ? said : JSON.stringify(said));
}
