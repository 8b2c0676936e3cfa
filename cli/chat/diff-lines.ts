/* Draws what changed in a file, or what an edit would change. */
import { countChanges, diffOfFragment, diffOfTexts, hunksWithin, plural, type FileDiff } from '../../src/internal.ts';
import type { CallInput } from './call-input.ts';
import { foldNote, type Layout } from './folding.ts';
import { breakIntoRows, paint, revealControls } from './style.ts';

/** How many rows a folded diff gives to added lines, and as many to removed lines and to context. */
const FOLDED_ROWS = { changed: 20, created: 10, deleted: 10 };
const MIN_TEXT_WIDTH = 8;
const COLOURS: Record<string, 'green' | 'red' | undefined> = { '+': 'green', '-': 'red' };
const SPACE_MARKS: Record<string, string | undefined> = { ' ': '·', '\t': '→  ', '\r': '␍' };
/** Characters with no width, such as a BOM or a direction override. A joiner is left, since it is part of many emoji. */
const INVISIBLE = /(?!\u200d)\p{Cf}/gu;

/** Such as `+3 -1`, with any note. */
export function diffSummary({ added, removed, note }: FileDiff): string {
  return [signedCounts(added, removed), note].filter(Boolean).join(', ');
}

/** Draws a diff. A removed line shows its line number in the old file, and any other line its number in the new file. */
export function diffLines(diff: FileDiff, { width, isOpen }: Layout): string[] {
  const last = diff.hunks.at(-1);
  const highest = last ? Math.max(last.oldStart, last.newStart) + last.lines.length - 1 : 0;
  const digits = diff.isFragment ? 0 : String(highest).length;
  const margin = ' '.repeat(digits > 0 ? digits + 3 : 2);
  const textWidth = Math.max(MIN_TEXT_WIDTH, width - margin.length - '+ '.length);
  const rowCount = (line: string): number => Math.ceil(line.length / textWidth);
  const hunks = isOpen ? diff.hunks : hunksWithin(diff.hunks, FOLDED_ROWS[diff.change], rowCount);

  const visibleText = revealerFor(diff);
  const rows = hunks.flatMap(({ oldStart, newStart, lines }, index) => [
    ...(index > 0 ? [paint('dim', `${margin}⋮`)] : []),
    ...lines.flatMap((line) => {
      const sign = line.charAt(0) || ' ';
      if (sign === '\\') return paint('dim', `${margin}\\ No newline at the end`);
      const number = digits > 0 ? `  ${String(sign === '-' ? oldStart : newStart).padStart(digits)} ` : margin;
      if (sign !== '+') oldStart++;
      if (sign !== '-') newStart++;
      return breakIntoRows(visibleText(line), textWidth).map(
        (row, at) => paint('dim', at === 0 ? number : margin) + paint(COLOURS[sign] ?? 'dim', `${sign} ${row}`),
      );
    }),
  ]);
  return [...rows, ...omissionNotes(diff, countChanges(hunks)).map((note) => `  ${note}`)];
}

/**
 * The diff of an edit by its arguments, for one that is yet to happen or has no diff on record. Given the file's
 * `current` text, it has line numbers and context, and shows what `create` or `delete` would lose.
 */
export function proposedDiff(input: CallInput, current?: string): FileDiff {
  const { command, path = '', old_str: old = '', new_str, file_text = '', insert_text, insert_line } = input;
  if (command === 'create') return diffOfTexts(path, current, file_text);
  if (command === 'delete') return diffOfTexts(path, current ?? '', undefined);
  const text = insert_text ?? new_str ?? '';
  if (command === 'insert' && current?.endsWith('\n') && insert_line !== undefined) {
    const inserted = current.split('\n').toSpliced(insert_line, 0, text.replace(/\n$/, ''));
    return diffOfTexts(path, current, inserted.join('\n'));
  }
  if (!old || !current?.includes(old)) return diffOfFragment(path, old, text);
  return diffOfTexts(path, current, current.split(old).join(text));
}

function omissionNotes(diff: FileDiff, shown: Pick<FileDiff, 'added' | 'removed'>): string[] {
  const kept = countChanges(diff.hunks);
  const [added, removed] = [diff.added - shown.added, diff.removed - shown.removed];
  if (added + removed === 0) return [];
  const counts = ` (${signedCounts(added, removed)})`;
  if (kept.added + kept.removed > shown.added + shown.removed) return [foldNote(added + removed, counts)];
  return [paint('dim', `… ${plural(added + removed, 'more line')}${counts}, too large to show`)];
}

function signedCounts(added: number, removed: number): string {
  return [added > 0 && `+${added}`, removed > 0 && `-${removed}`].filter(Boolean).join(' ');
}

/**
 * Returns a function that gives the text of a diff line with hidden characters made visible. A changed line
 * has its trailing spaces marked, or all its spaces if only spacing changed.
 */
function revealerFor({ hunks }: FileDiff): (line: string) => string {
  const squeezed = (line: string): string => line.replace(/\s/g, '');
  const changed = new Set(hunks.flatMap(({ lines }) => lines.filter((line) => COLOURS[line.charAt(0)]).map(squeezed)));
  const marked = (text: string): string => text.replace(/[^\S\ufeff]/g, (space) => SPACE_MARKS[space] ?? '␣');
  const withMarks = (sign: string, text: string): string => {
    if (COLOURS[sign] && changed.has((sign === '+' ? '-' : '+') + squeezed(text))) return marked(text);
    const line = text.replace(/\r$/, '');
    return COLOURS[sign] ? line.trimEnd() + marked(line.slice(line.trimEnd().length)) : line;
  };
  const named = (character: string): string => `<U+${character.codePointAt(0)?.toString(16).toUpperCase()}>`;
  return (line) => revealControls(withMarks(line.charAt(0), line.slice(1)).replace(INVISIBLE, named));
}
