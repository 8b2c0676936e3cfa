/* Reads dependencies from a plan's sections about order, such as "Dependencies" or "Execution order". */
import { startOf } from '../core/cuts.ts';
import { addLink, statedLink } from './link-tasks.ts';
import type { Outline } from './outline.ts';
import type { ParsedTask } from './reader.ts';
import type { TaskIndex } from './references.ts';
import { DEPENDS_WORDS, wordPattern } from './vocabulary.ts';

const HEADING = wordPattern(
  `${DEPENDS_WORDS}|(?:execution|implementation) order|^order|sequencing|порядок выполнения|执行顺序|実行順序`,
);
const WAITS = wordPattern(`${DEPENDS_WORDS}|after|requires?|needs?|waits? (?:on|for)`);
const PRECEDES = wordPattern('blocks|before');
const REMARK_OR_PHASE = /\([^()]*\)|(?:phase|fase|stage|milestone|wave|section|阶段) ?\d+(?:\.\d+)?/gi;
export const ARROW = /→|⇒|[-=─]{1,2}[>▶]/u;

export interface OrderNote {
  text: string;
  line: number;
}

/** The lines, including fenced diagrams, of the sections that describe task order and contain no tasks themselves. */
export function orderNotes({ sections, lines }: Outline, tasks: ParsedTask[]): OrderNote[] {
  const starts = new Set(tasks.map(({ start }) => start));
  const notes = new Map<number, OrderNote>();
  for (const { title, start, end, parent } of sections) {
    if (!HEADING.test(title) || (parent && starts.has(parent.start) && parent.parent)) continue;
    const own = lines.slice(start, end).map((text, index) => ({ text: startOf(text, 1000), line: start + index + 1 }));
    if (!own.some(({ line }) => starts.has(line - 1))) for (const note of own.slice(1)) notes.set(note.line, note);
  }
  return [...notes.values()];
}

/** Adds the edges of notes such as `T1 → T2`, `T5 depends on T3` and `T2 blocks T4`. */
export function linkOrderNotes(notes: OrderNote[], taskIndex: TaskIndex): void {
  for (const { text, line } of withRowsAsSentences(notes)) {
    for (const clause of text.replace(/\*\*|`|^\s*(?:[-*+]|\d+[.)])\s/g, '').split(/[;；。]|\.\s/)) {
      const steps = stepsOf(clause).map((step) => taskIndex.find(step.replace(REMARK_OR_PHASE, ' ')));
      const isExact = steps.every(({ hasProse }) => !hasProse);
      for (const [index, { tasks: later }] of steps.entries()) {
        const earliest = Math.min(...later.map(({ start }) => start));
        // Prose is easy to misread, so a dependency found in prose counts only if it agrees with the file's order.
        const counts = (task: ParsedTask): boolean => task.start < earliest || (isExact && !later.includes(task));
        addLink(later, statedLink(steps[index - 1]?.tasks.filter(counts) ?? [], line));
      }
    }
  }
}

/** Rewrites table rows as notes. Under `| Task | Depends on |`, the row `| T2 | T1 |` becomes "T2 after T1". */
function withRowsAsSentences(notes: OrderNote[]): OrderNote[] {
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

/** Splits a clause into its parts in running order: "T5 depends on T3" gives T3, then T5. */
function stepsOf(clause: string): string[] {
  if (/\b(?:no|not|independent(?:ly)?)\b/i.test(clause)) return [];
  if (ARROW.test(clause)) return clause.split(ARROW);
  if (WAITS.test(clause)) return clause.split(WAITS).slice(0, 2).reverse();
  return PRECEDES.test(clause) ? clause.split(PRECEDES) : [];
}
