/* The messages of a transcript and their parts, in a form that is the same for every provider. */
import * as z from 'zod';
import { startOf } from './cuts.ts';

const textSchema = z.object({
  type: z.literal('text'),
  text: z.string(),
  /** Sibling agents send the same bytes up to the end of this part, so a prompt-cache breakpoint belongs here. */
  shared: z.boolean().optional(),
  /** The file, folder or URL whose content this part holds. */
  attachment: z.string().optional(),
});

const imageSchema = z.object({
  type: z.literal('image'),
  mediaType: z.enum(['image/png', 'image/jpeg', 'image/gif', 'image/webp']),
  base64: z.string(),
});
export type Image = z.infer<typeof imageSchema>;

export const contentSchema = z.array(z.discriminatedUnion('type', [textSchema, imageSchema]));
export type Content = z.infer<typeof contentSchema>;

/** The part as the provider sent it, for providers that need it sent back unchanged. Only the adapters read this field. */
const native = z.record(z.string(), z.unknown()).optional();

const toolCallSchema = z.object({
  type: z.literal('call'),
  id: z.string(),
  name: z.string(),
  /** The arguments as the model wrote them, which is not always valid JSON. */
  arguments: z.string(),
  native,
});
export type ToolCall = z.infer<typeof toolCallSchema>;

const replyPartSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string(), native }),
  z.object({ type: z.literal('reasoning'), text: z.string(), native }),
  toolCallSchema,
]);
export type ReplyPart = z.infer<typeof replyPartSchema>;

/** What can be left out of a transcript that a provider refuses. actors/omissions.ts says what each means. */
export const omissionSchema = z.enum([
  'new-images',
  'images',
  'reasoning',
  'new-results',
  'last-reply',
  'new-messages',
]);
export type Omission = z.infer<typeof omissionSchema>;

export const replySchema = z.object({
  /** `provider/id`. Reasoning is replayed only to the model that wrote it. */
  model: z.string(),
  parts: z.array(replyPartSchema),
  /**
   * `cut`: the output limit or a full context window ended the reply. `paused`: the provider asks to be called again.
   * `interrupted`: myco stopped the request, and the reply is the text that had arrived.
   */
  stop: z.enum(['complete', 'cut', 'refused', 'paused', 'interrupted']),
  /** The provider's words on why it refused the reply, or could not read the model's tool call. */
  reason: z.string().optional(),
});
export type Reply = z.infer<typeof replySchema>;

/** The part of a reply that has streamed in so far. A draft is never recorded: viewers ask for it. */
export const replyDraftSchema = z.object({
  /** Differs for each try of each request. */
  id: z.string(),
  isCompacting: z.boolean(),
  reasoning: z.string(),
  text: z.string(),
});
export type ReplyDraft = z.infer<typeof replyDraftSchema>;

/** A command that is running, and the end of what it has printed. Like a draft, it is never recorded. */
export const commandSoFarSchema = z.object({ command: z.string(), output: z.string() });
export type CommandSoFar = z.infer<typeof commandSoFarSchema>;

export const toolResultSchema = z.object({ callId: z.string(), content: contentSchema, isError: z.boolean() });
export type ToolResult = z.infer<typeof toolResultSchema>;

/** One message of a transcript. */
export type Message =
  | { role: 'user'; content: Content }
  | ({ role: 'assistant' } & Reply)
  | ({ role: 'tool' } & ToolResult);

export const toolSpecSchema = z.object({
  name: z.string(),
  description: z.string(),
  parameters: z.record(z.string(), z.unknown()),
});
export type ToolSpec = z.infer<typeof toolSpecSchema>;

export const EFFORTS = ['none', 'low', 'medium', 'high', 'xhigh', 'max'] as const;
export type Effort = (typeof EFFORTS)[number];

export function text(value: string): Content {
  return [{ type: 'text', text: value }];
}

export function textOf(parts: Content | ReplyPart[]): string {
  return parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n\n');
}

export function clipped(value: string, longest: number): string {
  return value.length > longest ? `${startOf(value, longest)} [the rest is cut]` : value;
}

export function callsOf(reply: Reply): ToolCall[] {
  return reply.parts.filter((part) => part.type === 'call');
}

export function hasImages(messages: readonly Message[]): boolean {
  return messages.some(
    (message) => message.role !== 'assistant' && message.content.some(({ type }) => type === 'image'),
  );
}

/** The message with `note` in place of each image. */
export function withImagesAs(note: string, message: Message): Message {
  if (message.role === 'assistant') return message;
  return { ...message, content: message.content.flatMap((part) => (part.type === 'image' ? text(note) : part)) };
}
