/* Assembles a Chat Completions reply from its deltas, keeping whatever the server will want back. */
import * as z from 'zod';
import { parseJson } from '../../core/json.ts';
import type { ReplyPart, ToolCall } from '../../core/messages.ts';

const optionalText = z.string().nullish();
/** Where Gemini puts the signature of its reasoning. */
const extraContentSchema = z.record(z.string(), z.unknown()).nullish();

const callDeltaSchema = z.object({
  index: z.number().nullish(),
  id: optionalText,
  function: z
    .object({ name: optionalText, arguments: z.union([optionalText, z.record(z.string(), z.unknown())]).optional() })
    .nullish(),
  extra_content: extraContentSchema,
});

/** Mistral's reasoning models send content as a list of chunks, each of text or of thinking. */
const contentChunkSchema = z.object({
  text: optionalText,
  thinking: z.union([z.string().transform((text) => [{ text }]), z.array(z.object({ text: optionalText }))]).nullish(),
});

/** OpenRouter's form of any vendor's reasoning. An entry's text comes in pieces, and its signature last. */
const detailSchema = z.looseObject({
  type: optionalText,
  index: z.number().nullish(),
  text: optionalText,
  summary: optionalText,
  signature: optionalText,
});
type Detail = z.infer<typeof detailSchema>;
const PIECEWISE_FIELDS: Record<string, 'text' | 'summary'> = {
  'reasoning.text': 'text',
  'reasoning.summary': 'summary',
};

export const chatDeltaSchema = z.object({
  content: z.union([optionalText, z.array(contentChunkSchema)]).optional(),
  refusal: optionalText,
  reasoning: optionalText,
  reasoning_content: optionalText,
  reasoning_text: optionalText,
  reasoning_opaque: optionalText,
  reasoning_details: z.array(detailSchema).nullish(),
  extra_content: extraContentSchema,
  tool_calls: z.array(callDeltaSchema).nullish(),
});
type Delta = z.infer<typeof chatDeltaSchema>;

/** Servers use different names for reasoning, and each needs it sent back under the name that it used. */
const READABLE_FIELDS = ['reasoning_content', 'reasoning', 'reasoning_text', 'thinking'] as const;
const STREAMED_FIELDS = [...READABLE_FIELDS, 'reasoning_opaque'] as const;
type StreamedFields = Partial<Record<(typeof STREAMED_FIELDS)[number], string | null>>;

export class ChatReplyBuilder {
  refusal = '';
  #text = '';
  readonly #attached: StreamedFields & { reasoning_details?: Detail[]; extra_content?: object } = {};
  readonly #calls: ToolCall[] = [];
  readonly #callAt = new Map<number, ToolCall>();

  /** Returns the words that the delta adds. */
  add(delta: Delta): { text: string; reasoning: string } {
    const chunks = Array.isArray(delta.content) ? delta.content : [{ text: delta.content }];
    const text = joined(chunks);
    const fields = { ...delta, thinking: joined(chunks.flatMap((chunk) => chunk.thinking ?? [])) };
    this.#text += text;
    this.refusal += delta.refusal ?? '';
    for (const field of STREAMED_FIELDS) {
      if (fields[field]) this.#attached[field] = (this.#attached[field] ?? '') + fields[field];
    }
    if (delta.extra_content) this.#attached.extra_content = delta.extra_content;
    for (const detail of delta.reasoning_details ?? []) this.#addDetail(detail);
    for (const call of delta.tool_calls ?? []) this.#addToCall(call);
    return { text, reasoning: readable(fields) };
  }

  parts(): ReplyPart[] {
    const native = this.#attached;
    return [
      ...(Object.keys(native).length > 0 ? [{ type: 'reasoning', text: readable(native), native } as const] : []),
      ...(this.#text ? [{ type: 'text', text: this.#text } as const] : []),
      ...this.#calls,
    ];
  }

  /** Joins the pieces of an entry, since its signature is valid only for the whole text. */
  #addDetail(piece: Detail): void {
    const details = (this.#attached.reasoning_details ??= []);
    const last = details.at(-1);
    const field = PIECEWISE_FIELDS[piece.type ?? ''];
    if (!last || !field || last.type !== piece.type || last.index !== piece.index) return void details.push(piece);
    const stated = Object.entries(piece).filter(([, value]) => value);
    Object.assign(last, Object.fromEntries(stated), { [field]: (last[field] ?? '') + (piece[field] ?? '') });
  }

  /** Adds a delta to its tool call. Some servers omit ids or indexes, or always send index 0, so a new id or a second name starts a new call. */
  #addToCall({ index, id: given, function: part, extra_content }: z.infer<typeof callDeltaSchema>): void {
    // Mistral writes a missing id as "null".
    const id = given === 'null' ? undefined : given;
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
    if (extra_content) call.native = { extra_content };
  }
}

function joined(chunks: { text?: string | null }[]): string {
  return chunks.map(({ text }) => text ?? '').join('');
}

function readable(fields: StreamedFields): string {
  return READABLE_FIELDS.map((field) => fields[field]).find(Boolean) ?? '';
}

function isWholeJson(json: string): boolean {
  return parseJson(json, z.unknown()) !== undefined;
}
