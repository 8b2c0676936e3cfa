import * as z from 'zod';
import { parseJson } from '../../core/json.ts';
import type { Reply, ReplyPart, ToolCall } from '../../core/messages.ts';
import type { TokenCounts } from '../../core/usage.ts';
import type { Adapter } from '../model.ts';
import { chatRequest } from './chat-request.ts';
import { endedEarly, StreamFailure } from './failures.ts';
import { requestOptions } from './http.ts';
import { cacheDetailsSchema, openAiClientFor, tokenCounts } from './openai-client.ts';
import { tokenCountSchema } from './wire.ts';

const STOPS: Record<string, Reply['stop']> = { length: 'cut', content_filter: 'refused' };

const optionalText = z.string().nullish();

const callDeltaSchema = z.object({
  index: z.number().nullish(),
  id: optionalText,
  function: z
    .object({ name: optionalText, arguments: z.union([optionalText, z.record(z.string(), z.unknown())]).optional() })
    .nullish(),
});

const deltaSchema = z.object({
  content: optionalText,
  refusal: optionalText,
  reasoning: optionalText,
  reasoning_content: optionalText,
  reasoning_details: z.array(z.unknown()).nullish(),
  tool_calls: z.array(callDeltaSchema).nullish(),
});

const chunkSchema = z.object({
  choices: z
    .array(z.object({ delta: deltaSchema.nullish(), finish_reason: optionalText, error: z.unknown().optional() }))
    .nullish(),
  usage: z
    .object({
      prompt_tokens: tokenCountSchema,
      completion_tokens: tokenCountSchema,
      prompt_tokens_details: cacheDetailsSchema,
    })
    .nullish(),
});

/** The adapter for OpenAI's Chat Completions protocol, which Ollama, llama.cpp and vLLM serve. */
export const chatAdapter: Adapter = async (call) => {
  const { model, provider, request, onProgress, onWords } = call;
  const body = chatRequest(model, request);
  const stream = await openAiClientFor(provider).chat.completions.create(body, requestOptions(call));
  const reply = new ReplyBuilder();
  let finish: string | undefined;
  let tokens: TokenCounts | undefined;

  for await (const raw of stream) {
    const { choices, usage } = chunkSchema.parse(raw);
    const [choice] = choices ?? [];
    if (choice?.finish_reason === 'error') throw new StreamFailure(choice.error);
    if (choice?.delta && Object.values(choice.delta).some(Boolean)) onProgress();
    if (choice?.delta) reply.add(choice.delta);
    onWords('reasoning', choice?.delta?.reasoning_content ?? choice?.delta?.reasoning ?? '');
    onWords('text', choice?.delta?.content ?? '');
    if (usage) tokens = tokenCounts(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details);
    finish = choice?.finish_reason || finish;
  }
  if (!finish) throw endedEarly();
  return { parts: reply.parts(), stop: reply.refused ? 'refused' : (STOPS[finish] ?? 'complete'), tokens };
};

/** Assembles a reply from streamed deltas. */
class ReplyBuilder {
  refused = false;
  #text = '';
  /** Servers use different field names for reasoning, and each needs it sent back under the name that it used. */
  readonly #reasoning: { reasoning?: string; reasoning_content?: string; reasoning_details?: unknown[] } = {};
  readonly #calls: ToolCall[] = [];
  readonly #callAt = new Map<number, ToolCall>();

  add(delta: z.infer<typeof deltaSchema>): void {
    this.#text += delta.content ?? '';
    this.refused ||= Boolean(delta.refusal);
    for (const field of ['reasoning', 'reasoning_content'] as const) {
      if (delta[field]) this.#reasoning[field] = (this.#reasoning[field] ?? '') + delta[field];
    }
    if (delta.reasoning_details?.length) (this.#reasoning.reasoning_details ??= []).push(...delta.reasoning_details);
    for (const call of delta.tool_calls ?? []) this.#addToCall(call);
  }

  parts(): ReplyPart[] {
    const native = this.#reasoning;
    const reasoning = native.reasoning_content ?? native.reasoning ?? '';
    return [
      ...(Object.keys(native).length > 0 ? [{ type: 'reasoning', text: reasoning, native } as const] : []),
      ...(this.#text ? [{ type: 'text', text: this.#text } as const] : []),
      ...this.#calls,
    ];
  }

  /** Adds a delta to its tool call. Some servers omit ids or indexes, or always send index 0, so a new id or a second name starts a new call. */
  #addToCall({ index, id, function: part }: z.infer<typeof callDeltaSchema>): void {
    let call = this.#callAt.get(index ?? 0);
    const another = id && call?.id ? id !== call.id : part?.name && call?.name && isWholeJson(call.arguments);
    if (!call || another) {
      call = { type: 'call', id: '', name: '', arguments: '' };
      this.#calls.push(call);
      this.#callAt.set(index ?? 0, call);
    }
    const more = part?.arguments ?? '';
    call.id ||= id ?? '';
    call.name ||= part?.name ?? '';
    call.arguments += typeof more === 'string' ? more : JSON.stringify(more);
  }
}

function isWholeJson(json: string): boolean {
  return parseJson(json, z.unknown()) !== undefined;
}
