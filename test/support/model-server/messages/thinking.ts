import { z } from 'zod';
import { isJsonObject } from '../json.ts';
import { Rejection } from '../rejection.ts';
import { digest, seal, unseal } from '../seal.ts';
import type { ClaudeModel } from './models.ts';
import { thinkingOptionsOf, turnsOf, type MessagesRequest, type ThinkingBlock } from './request.ts';

/** What a signature says about its block. */
const claimsSchema = z.object({
  /** A digest of the block's text; `null` for a redacted block. */
  content: z.string().nullable(),
  /** A digest of the system prompt, the tools and every earlier block that is not thinking. */
  prefix: z.string(),
  /** How many blocks that are not thinking precede it in its turn. */
  offset: z.number(),
  /** A digest of the previous signature. Chaining them allows dropping either end, but reveals a gap. */
  follows: z.string().nullable(),
});

type Claims = z.infer<typeof claimsSchema>;

/** Walks a conversation, checking the thinking in it, and then signs the thinking that comes next. */
export class ThinkingChain {
  #prefix: string;
  #offset = 0;
  #last: { id: string; follows: string | null } | undefined;
  readonly #isBound: boolean;

  /** Throws a `Rejection` unless all thinking in the request is replayed as it was issued. */
  constructor(request: MessagesRequest, model: ClaudeModel) {
    const onMismatch = thinkingOptionsOf(request)?.block_binding?.prefix_mismatch_behavior;
    this.#isBound = onMismatch ? onMismatch === 'error' : model.bindsThinking;
    this.#prefix = digest(canonical([request.system, request.tools]));
    for (const { role, path, blocks } of turnsOf(request)) {
      for (const [index, block] of blocks.entries()) {
        if (block.type === 'thinking' || block.type === 'redacted_thinking') {
          this.#verify(block, `${path}.content.${index}`);
        } else {
          this.#prefix = digest(this.#prefix + canonical([role, block]));
          this.#offset = role === 'assistant' ? this.#offset + 1 : 0;
        }
      }
    }
  }

  /** The signature of the next thinking block or, without text, the data of a redacted one. */
  sign(text?: string): string {
    const claims: Claims = {
      content: text === undefined ? null : digest(text),
      prefix: this.#prefix,
      offset: this.#offset,
      follows: this.#last?.id ?? null,
    };
    const signature = seal(claims);
    this.#last = { id: digest(signature), follows: claims.follows };
    return signature;
  }

  #verify(block: ThinkingBlock, path: string): void {
    const [signature, content] =
      block.type === 'thinking' ? [block.signature, digest(block.thinking)] : [block.data, null];
    const claims = claimsSchema.safeParse(unseal(signature)).data;
    if (!claims) throw new Rejection(`${path}: Invalid \`signature\` in \`${block.type}\` block`);

    const id = digest(signature);
    const isReordered = claims.offset !== this.#offset || this.#last?.follows === id;
    if (claims.content !== content || isReordered) {
      throw new Rejection(`${path}: \`${block.type}\` blocks cannot be modified (${isReordered ? 'moved' : 'edited'})`);
    }
    if (this.#isBound) {
      const unbound = (cause: string) =>
        new Rejection(`${path}: \`${block.type}\` block is bound to a different conversation (${cause})`);
      if (claims.prefix !== this.#prefix) throw unbound('the system prompt, the tools or an earlier message changed');
      if (this.#last && claims.follows !== this.#last.id) throw unbound('the thinking before it has a gap');
    }
    this.#last = { id, follows: claims.follows };
  }
}

/** JSON with sorted keys and without cache markers, which may move between requests. */
function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, nested: unknown) => {
    if (!isJsonObject(nested)) return nested;
    const keys = Object.keys(nested).filter((key) => key !== 'cache_control');
    return Object.fromEntries(keys.sort().map((key) => [key, nested[key]]));
  });
}
