/* Turns what a server sends, as the result of a tool or in a prompt, into what a model reads. */
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import { expectedMessage } from '../core/errors.ts';
import { asImage } from '../core/images.ts';
import { parseJson } from '../core/json.ts';
import { clipped, text, type Content } from '../core/messages.ts';
import { withImagesScaled } from '../core/scale-images.ts';
import { paragraphs } from '../core/text.ts';
import { isJsonTable } from './schema/form.ts';

/** A structured field that repeats the text blocks becomes `[as above]` from this length on. A shorter one is cheap to repeat. */
const SHORTEST_FIELD_REPLACED = 100;

const blockSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('image'), data: z.string() }),
  z.object({ type: z.literal('audio') }),
  z.object({
    type: z.literal('resource'),
    resource: z.object({ uri: z.string().catch(''), text: z.string().nullish() }),
  }),
  z.object({ type: z.literal('resource_link'), name: z.string().catch('Link'), uri: z.string() }),
]);

export function contentOfBlock(raw: unknown): Content {
  const block = blockSchema.safeParse(raw).data;
  switch (block?.type) {
    case 'text':
      return text(block.text);
    case 'image': {
      const image = asImage(Buffer.from(block.data, 'base64'));
      return image ? [image] : text('[An image of a kind that models do not take.]');
    }
    case 'audio':
      return text('[Audio, which is left out.]');
    case 'resource':
      return text(block.resource.text ?? `[Binary data: ${block.resource.uri}]`);
    case 'resource_link':
      return text(`${block.name}: ${block.uri}`);
    default:
      return text(typeof raw === 'string' ? raw : JSON.stringify(raw));
  }
}

/** The text, structured content and images of a tool's result. The first two share `room`, so that neither hides the other. */
export function contentOfResult({ content, structuredContent }: Record<string, unknown>, room: number): Content {
  const blocks: unknown[] = [content ?? []].flat();
  const parts = blocks.flatMap(contentOfBlock);
  const texts = parts.flatMap((part) => (part.type === 'text' ? part.text : []));
  const words = texts.join('\n');
  const news = withoutRepeats(structuredContent ?? undefined, texts, blocks);
  const data = news === undefined ? '' : `${words && 'Structured content: '}${JSON.stringify(news)}`;
  const shareOf = (own: string, other: string): string =>
    clipped(own, Math.max(Math.floor(room / 2), room - other.length));
  const said = paragraphs(shareOf(words, data), shareOf(data, words)) || '(no text)';
  return [...text(said), ...parts.filter(({ type }) => type === 'image')];
}

/** Scales the large images. One that is damaged becomes a note, so that it does not cost the rest of the content. */
export async function withUsableImages(content: Content): Promise<Content> {
  const usable = content.map((part) =>
    withImagesScaled([part]).catch((error: unknown) => text(`[${expectedMessage(error)}]`)),
  );
  return (await Promise.all(usable)).flat();
}

/** The structured content without what the blocks already say. Servers often repeat it there, whole as JSON or one field as text. */
function withoutRepeats(structured: unknown, texts: string[], blocks: unknown[]): unknown {
  if (structured === undefined || blocks.length === 0) return structured;
  const parsed = texts.map((each) => parseJson(each, z.unknown()));
  const said = [...texts, ...parsed, ...blocks, texts.join('\n'), texts, parsed, blocks];
  const isSaid = (value: unknown): boolean => said.some((each) => isDeepStrictEqual(each, value));
  if (isSaid(structured) || texts.some((each) => each.includes(JSON.stringify(structured)))) return undefined;
  if (!isJsonTable(structured)) return structured;
  const fields = Object.entries(structured);
  if (fields.length <= 1 && fields.every(([, value]) => isSaid(value))) return undefined;
  const isReplaced = (value: unknown): boolean =>
    isSaid(value) && JSON.stringify(value).length >= SHORTEST_FIELD_REPLACED;
  return Object.fromEntries(fields.map(([key, value]) => [key, isReplaced(value) ? '[as above]' : value]));
}
