/* Helpers for all adapters. Most clean up history, since a model can write things that its provider then rejects. */
import * as z from 'zod';
import type { Content, Image, ToolCall } from '../../core/messages.ts';
import type { Feature, Model } from '../model.ts';

export function supports({ lacks }: Model, feature: Feature): boolean {
  return !lacks?.includes(feature);
}

export function wireName({ name }: ToolCall): string {
  return name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
}

/** A call's arguments to send as history. Cut or malformed ones become `{}`; the call's result explains the fault. */
export function wireArguments(call: ToolCall): string {
  try {
    const input: unknown = JSON.parse(call.arguments, refuseLoneSurrogates);
    return typeof input === 'object' && input !== null && !Array.isArray(input) ? call.arguments : '{}';
  } catch (error) {
    // The reviver recurses, and a model can nest its arguments deeper than the stack.
    if (!(error instanceof SyntaxError || error instanceof RangeError)) throw error;
    return '{}';
  }
}

function refuseLoneSurrogates(key: string, value: unknown): unknown {
  if (key.isWellFormed() && (typeof value !== 'string' || value.isWellFormed())) return value;
  throw new SyntaxError('lone surrogate');
}

export function isBlank(text: string): boolean {
  return text.trim() === '';
}

/** Content that providers accept: no blank text, no lone surrogate, and never empty. */
export function wireContent(content: Content): Content {
  const parts = content
    .filter((part) => part.type === 'image' || !isBlank(part.text))
    .map((part) => (part.type === 'text' ? { ...part, text: part.text.toWellFormed() } : part));
  return parts.length > 0 ? parts : [{ type: 'text', text: '(empty)' }];
}

/** The index of the part that ends what sibling agents share, or -1. */
export function endOfShared(content: Content): number {
  return content.findLastIndex((part) => part.type === 'text' && part.shared);
}

export function dataUrl({ mediaType, base64 }: Image): string {
  return `data:${mediaType};base64,${base64}`;
}

/** A token count that a provider may omit or send as null. Both read as 0. */
export const tokenCountSchema = z
  .number()
  .nullish()
  .transform((value) => value ?? 0);

/** Builds a parser of a provider's stream events. A type not in `union` gives undefined, as providers keep adding types. */
export function knownEvents<
  Union extends z.ZodDiscriminatedUnion<readonly z.ZodObject<{ type: z.ZodLiteral<string> }>[]>,
>(union: Union): (event: unknown) => z.output<Union> | undefined {
  const types = new Set(union.options.flatMap((option) => [...option.shape.type.values]));
  const typed = z.object({ type: z.string() });
  return (event) =>
    types.has(typed.safeParse(event).data?.type ?? '') ? (union.parse(event) as z.output<Union>) : undefined;
}
