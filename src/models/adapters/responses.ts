import * as z from 'zod';
import type { Reply, ReplyPart } from '../../core/messages.ts';
import type { Adapter, Completion } from '../model.ts';
import { endedEarly, StreamFailure } from './failures.ts';
import { requestOptions } from './http.ts';
import { cacheDetailsSchema, openAiClientFor, tokenCounts } from './openai-client.ts';
import { responsesRequest } from './responses-request.ts';
import { knownEvents, tokenCountSchema } from './wire.ts';

const textParts = z
  .array(z.looseObject({ type: z.string().optional(), text: z.string().optional(), refusal: z.string().optional() }))
  .nullish();

/** An output item. The schema keeps unknown fields and adds no defaults, since items must be sent back unchanged. */
const itemSchema = z.looseObject({
  type: z.string(),
  id: z.string().nullish(),
  status: z.string().nullish(),
  content: textParts,
  summary: textParts,
  encrypted_content: z.string().nullish(),
  signature: z.string().nullish(),
  call_id: z.string().nullish(),
  name: z.string().nullish(),
  arguments: z.string().nullish(),
});
type Item = z.infer<typeof itemSchema>;

const responseSchema = z.object({
  output: z.array(itemSchema).nullish(),
  incomplete_details: z.object({ reason: z.string().nullish() }).nullish(),
  usage: z
    .object({
      input_tokens: tokenCountSchema,
      output_tokens: tokenCountSchema,
      input_tokens_details: cacheDetailsSchema,
    })
    .nullish(),
});

const REASONING_DELTAS = ['response.reasoning_summary_text.delta', 'response.reasoning_text.delta'] as const;
const readEvent = knownEvents(
  z.discriminatedUnion('type', [
    z.object({ type: z.literal('response.output_item.done'), item: itemSchema }),
    z.object({ type: z.literal(['response.completed', 'response.incomplete']), response: responseSchema }),
    z.object({ type: z.literal('response.failed'), response: z.object({ error: z.unknown().optional() }) }),
    z.looseObject({ type: z.literal('error') }),
    z.object({ type: z.literal(['response.output_text.delta', ...REASONING_DELTAS]), delta: z.string().catch('') }),
  ]),
);

/** The adapter for OpenAI's Responses protocol, which xAI and OpenRouter serve too. */
export const responsesAdapter: Adapter = async (call) => {
  const { model, provider, request, onProgress, onWords } = call;
  const body = responsesRequest(model, request);
  const stream = await openAiClientFor(provider).responses.create(body, requestOptions(call));
  const items: Item[] = [];
  let completion: Completion | undefined;

  for await (const raw of stream) {
    if (/\.(delta|added|done)$/.test(raw.type)) onProgress();
    const event = readEvent(raw);
    switch (event?.type) {
      case 'response.output_text.delta':
        onWords('text', event.delta);
        break;
      case 'response.reasoning_summary_text.delta':
      case 'response.reasoning_text.delta':
        onWords('reasoning', event.delta);
        break;
      case 'response.output_item.done':
        items.push(event.item);
        break;
      case 'response.completed':
      case 'response.incomplete':
        completion = completionOf(items, event.response, event.type === 'response.incomplete');
        break;
      case 'response.failed':
        throw new StreamFailure(event.response.error);
      case 'error':
        throw new StreamFailure(event);
      case undefined:
    }
  }
  if (!completion) throw endedEarly();
  // llama.cpp reports a reply as completed even when the output limit cut it off.
  const atLimit = (completion.tokens?.outputTokens ?? 0) >= (body.max_output_tokens ?? Infinity);
  return atLimit && completion.stop === 'complete' ? { ...completion, stop: 'cut' } : completion;
};

function completionOf(streamed: Item[], response: z.infer<typeof responseSchema>, incomplete: boolean): Completion {
  const closing = response.output ?? [];
  // The closing event may hold what the stream did not: Azure's `encrypted_content`, or any provider's item that was cut off.
  const completed = streamed.map((item) => {
    const late = closing.find(({ id }) => id === item.id)?.encrypted_content;
    return late && item.type === 'reasoning' && !item.encrypted_content ? { ...item, encrypted_content: late } : item;
  });
  const items = [...completed, ...closing.slice(streamed.length)];
  const { usage } = response;
  const tokens = usage ? tokenCounts(usage.input_tokens, usage.output_tokens, usage.input_tokens_details) : undefined;
  const stop = stopOf(items, incomplete, response.incomplete_details?.reason);
  const refusal = items.flatMap((item) => item.content ?? []).find((part) => part.refusal)?.refusal;
  const reason = stop === 'refused' ? (refusal ?? response.incomplete_details?.reason ?? undefined) : undefined;
  return { parts: items.flatMap(partsOf), stop, reason, tokens };
}

function stopOf(items: Item[], incomplete: boolean, reason: string | null | undefined): Reply['stop'] {
  const refused = items.some((item) => item.content?.some((part) => part.type === 'refusal'));
  if (refused || reason === 'content_filter') return 'refused';
  return incomplete || items.some((item) => item.status === 'incomplete') ? 'cut' : 'complete';
}

function partsOf(item: Item): ReplyPart[] {
  const join = (list: Item['content'], gap: string): string => (list ?? []).map(({ text = '' }) => text).join(gap);
  switch (item.type) {
    case 'message':
      return [{ type: 'text', text: join(item.content, ''), native: item }];
    case 'reasoning': {
      const text = join(item.summary, '\n\n') || join(item.content, '\n\n');
      // Send reasoning back only if it is encrypted, signed or whole. With `store: false`, an item with only a summary is refused.
      const isWhole = item.encrypted_content || item.signature || item.content?.length;
      return [{ type: 'reasoning', text, native: isWhole ? item : undefined }];
    }
    case 'function_call':
      return [
        { type: 'call', id: item.call_id ?? '', name: item.name ?? '', arguments: item.arguments ?? '', native: item },
      ];
    default:
      return [];
  }
}
