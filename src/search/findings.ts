import * as z from 'zod';

export const SEARCH_MODES = ['text', 'files', 'symbols', 'indexed', 'semantic'] as const;
export type SearchMode = (typeof SEARCH_MODES)[number];

export const hitSchema = z.object({
  path: z.string(),
  line: z.int().optional(),
  endLine: z.int().optional(),
  /** The line that matched, the first line of a definition, or a passage. */
  text: z.string().optional(),
  /** Of a definition. The name is led by those of the definitions around it. */
  kind: z.string().optional(),
  name: z.string().optional(),
  /** The cosine, in a semantic search. */
  score: z.number().optional(),
});
export type Hit = z.infer<typeof hitSchema>;

export interface Findings {
  hits: Hit[];
  /** What was left out, and what to do about it. */
  notes: string[];
}

export function hitText({ path, line, endLine, text, kind, name, score }: Hit): string {
  if (line === undefined) return path;
  if (kind !== undefined) return `${path}:${line}: [${kind} ${name}] ${text}`;
  if (endLine === undefined) return `${path}:${line}: ${text}`;
  return `${path}:${line}-${endLine}${score === undefined ? '' : ` (cosine ${score.toFixed(2)})`}\n${text}\n`;
}

/** As many whole hits as fit in `bytes`, and the notes. */
export function findingsText({ hits, notes }: Findings, bytes: number): string {
  const asides = notes.map((note) => `[${note}]`);
  const cut = (shown: number): string =>
    `[Cut: ${shown} of ${hits.length} results are shown. Narrow the query or the path.]`;
  let room = bytes - Buffer.byteLength([...asides, cut(hits.length)].join('\n'));
  const lines: string[] = [];
  for (const hit of hits) {
    const line = hitText(hit);
    room -= Buffer.byteLength(line) + 1;
    if (room < 0) return [...lines, cut(lines.length), ...asides].join('\n');
    lines.push(line);
  }
  return [...(hits.length > 0 ? lines : ['Nothing was found.']), ...asides].join('\n').trimEnd();
}
