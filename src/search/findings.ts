/* The results of a search, and their text for a model or a terminal. */
import * as z from 'zod';

export const SEARCH_MODES = ['text', 'files', 'symbols', 'indexed', 'semantic'] as const;
export type SearchMode = (typeof SEARCH_MODES)[number];

export const hitSchema = z.object({
  path: z.string(),
  line: z.int().optional(),
  endLine: z.int().optional(),
  /** The line that matched, the first line of a definition, or a passage. */
  text: z.string().optional(),
  /** Set for a line that does not match, and is shown because it is near one that does. */
  isContext: z.boolean().optional(),
  /** For a definition: its kind, such as `method`, and its qualified name, such as `Parser.parse`. */
  kind: z.string().optional(),
  name: z.string().optional(),
  /** Cosine similarity to the query. Set only by a semantic search. */
  score: z.number().optional(),
});
export type Hit = z.infer<typeof hitSchema>;

export interface Findings {
  hits: Hit[];
  /** Notes that say what the search left out, and what to do about that. */
  notes: string[];
}

function hitText({ path, line, endLine, text, kind, name, score, isContext }: Hit): string {
  if (line === undefined) return path;
  if (kind !== undefined) return `${path}:${line}: [${kind} ${name}] ${text}`;
  if (isContext) return `${path}-${line}- ${text}`;
  if (endLine === undefined) return `${path}:${line}: ${text}`;
  return `${path}:${line}-${endLine}${score === undefined ? '' : ` (cosine ${score.toFixed(2)})`}\n${text}\n`;
}

/** The text of each hit. Where context is shown, `--` comes before each further group of adjacent lines, as in grep. */
export function hitTexts(hits: Hit[]): string[] {
  const hasContext = hits.some(({ isContext }) => isContext);
  return hits.map((hit, at) => {
    const before = hits[at - 1];
    const startsGroup = hasContext && before && (before.path !== hit.path || (before.line ?? 0) + 1 !== hit.line);
    return `${startsGroup ? '--\n' : ''}${hitText(hit)}`;
  });
}

/** Renders the notes, and as many whole hits as fit in `bytes`. */
export function findingsText({ hits, notes }: Findings, bytes: number): string {
  const noteLines = notes.map((note) => `[${note}]`);
  const cutNotice = (shown: number): string =>
    `[Cut: ${shown} of ${hits.length} results are shown. Narrow the query or the path.]`;
  let room = bytes - Buffer.byteLength([...noteLines, cutNotice(hits.length)].join('\n'));
  const lines: string[] = [];
  for (const line of hitTexts(hits)) {
    room -= Buffer.byteLength(line) + 1;
    if (room < 0) return [...lines, cutNotice(lines.length), ...noteLines].join('\n');
    lines.push(line);
  }
  return [...(hits.length > 0 ? lines : ['Nothing was found.']), ...noteLines].join('\n').trimEnd();
}
