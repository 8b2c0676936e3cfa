import type { ParsedTask } from './reader.ts';
import type { Outline } from './outline.ts';
import type { TaskIndex } from './references.ts';
import { addLink } from './stages.ts';
import { DEPENDS_WORDS, word } from './vocabulary.ts';

const HEADING = word(
  `${DEPENDS_WORDS}|(?:execution|implementation) order|^order|sequencing|порядок выполнения|执行顺序|実行順序`,
);
const WAITS = word(`${DEPENDS_WORDS}|after|requires?|needs?|waits? (?:on|for)`);
const PRECEDES = word('blocks|before');
export const ARROW = /→|⇒|[-=─]{1,2}[>▶]/u;

export interface Note {
  text: string;
  line: number;
}

/** The lines, fenced ones too, of the sections that speak of the order of tasks and hold none themselves. */
export function orderNotes({ sections, lines }: Outline, drafts: ParsedTask[]): Note[] {
  const starts = new Set(drafts.map(({ start }) => start));
  const notes = new Map<number, Note>();
  for (const { title, start, end, parent } of sections) {
    if (!HEADING.test(title) || (parent && starts.has(parent.start) && parent.parent)) continue;
    const own = lines.slice(start, end).map((text, index) => ({ text: text.slice(0, 1000), line: start + index + 1 }));
    if (!own.some(({ line }) => starts.has(line - 1))) for (const note of own.slice(1)) notes.set(note.line, note);
  }
  return [...notes.values()];
}

/** Adds the edges of notes such as `T1 → T2`, `T5 depends on T3` and `T2 blocks T4`. */
export function linkOrderNotes(notes: Note[], directory: TaskIndex): void {
  for (const { text, line } of withRowsAsSentences(notes)) {
    for (const clause of text.replace(/\*\*|`|^\s*(?:[-*+]|\d+[.)])\s/g, '').split(/[;；。]|\.\s/)) {
      const steps = stepsOf(clause).map((step) =>
        directory.find(
          step.replace(/\([^()]*\)|(?:phase|fase|stage|milestone|wave|section|阶段) ?\d+(?:\.\d+)?/gi, ' '),
        ),
      );
      const isExact = steps.every(({ hasProse }) => !hasProse);
      for (const [index, { drafts: later }] of steps.entries()) {
        const earliest = Math.min(...later.map(({ start }) => start));
        // Prose is easy to misread, so it is believed only where it agrees with the order of the file.
        const to = (steps[index - 1]?.drafts ?? []).filter(
          (draft) => draft.start < earliest || (isExact && !later.includes(draft)),
        );
        addLink(later, { to, reason: `declared on line ${line}`, source: 'stated' });
      }
    }
  }
}

/** A row under `| Task | Depends on | Blocks |` says what each header says of its first cell. */
function withRowsAsSentences(notes: Note[]): Note[] {
  let verbs: (string | undefined)[] | undefined;
  return notes.flatMap(({ text, line }) => {
    const [, subject, ...cells] = text.trimStart().startsWith('|') ? text.split('|') : [];
    if (subject === undefined) verbs = undefined;
    else if (!verbs)
      verbs = cells.map((header) => (WAITS.test(header) ? 'after' : PRECEDES.test(header) ? 'before' : undefined));
    if (!verbs?.some(Boolean)) return [{ text, line }];
    return verbs.flatMap((verb, index) => (verb ? { text: `${subject} ${verb} ${cells[index] ?? ''}`, line } : []));
  });
}

/** The parts of a clause, in the order that they must run. */
function stepsOf(clause: string): string[] {
  if (/\b(?:no|not|independent(?:ly)?)\b/i.test(clause)) return [];
  if (ARROW.test(clause)) return clause.split(ARROW);
  if (WAITS.test(clause)) return clause.split(WAITS).slice(0, 2).reverse();
  return PRECEDES.test(clause) ? clause.split(PRECEDES) : [];
}
