import type { SeenRequest } from './types.ts';

/** A request reduced to what is the same in every protocol. */
export interface Transcript {
  system: string;
  tools: string[];
  entries: Entry[];
}

export type Entry =
  | { kind: 'assistant' }
  | { kind: 'text'; text: string }
  | { kind: 'result'; id: string; text: string; isError: boolean }
  | { kind: 'image'; data: string };

type Summary = Pick<SeenRequest, 'system' | 'tools' | 'turn' | 'text' | 'news' | 'surroundings' | 'results' | 'images'>;

const BYTES_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 1600;
const SURROUNDINGS = /<surroundings>[^]*?<\/surroundings>\s*/g;

export function summarize({ system, tools, entries }: Transcript): Summary {
  const latest = entries.slice(entries.findLastIndex((entry) => entry.kind === 'assistant') + 1);
  return {
    system,
    tools,
    turn: entries.filter(({ kind }, at) => kind === 'assistant' && entries[at - 1]?.kind !== 'assistant').length,
    text: joinText(withoutSurroundings(entries)),
    news: joinText(withoutSurroundings(latest)),
    surroundings: joinText(latest).match(SURROUNDINGS)?.join('\n') ?? '',
    results: latest.filter((entry) => entry.kind === 'result').map(({ id, text, isError }) => ({ id, text, isError })),
    images: entries.filter((entry) => entry.kind === 'image').length,
  };
}

function withoutSurroundings(entries: Entry[]): Entry[] {
  return entries.flatMap((entry) => {
    if (entry.kind !== 'text' || !entry.text.includes('<surroundings>')) return entry;
    const text = entry.text.replace(SURROUNDINGS, '');
    return text ? { ...entry, text } : [];
  });
}

/** The text of those parts that have any, one a line. */
export function joinText(parts: readonly object[]): string {
  return parts.flatMap((part) => ('text' in part ? [part.text] : [])).join('\n');
}

export function tokensIn(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

/** Images cost a flat amount: counted as text, one screenshot would fill the window. */
export function promptTokens({ entries }: Transcript, bodyBytes: number): number {
  const images = entries.filter((entry) => entry.kind === 'image');
  const imageBytes = images.reduce((sum, image) => sum + image.data.length, 0);
  return tokensIn(bodyBytes - imageBytes) + images.length * TOKENS_PER_IMAGE;
}
