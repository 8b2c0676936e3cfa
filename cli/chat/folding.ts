/* Long output, diffs and thinking are drawn folded, until the user opens them. */
import { plural } from '../../src/internal.ts';
import { isInteractive } from '../tui/text.ts';
import { paint } from './style.ts';

const HOW_TO_OPEN = isInteractive(process.stdout) ? 'Ctrl-O opens' : '/open shows all';

export interface Layout {
  width: number;
  isOpen: boolean;
}

/** The words that stand for `count` folded lines. */
export function foldNote(count: number, detail = ''): string {
  return paint('dim', `… ${plural(count, 'more line')}${detail} · ${HOW_TO_OPEN}`);
}

/** Unless the layout is open, keeps the first `maxLines` lines and counts the rest. */
export function foldedAfter(maxLines: number, lines: string[], { isOpen }: Layout): string[] {
  if (isOpen || lines.length <= maxLines + 1) return lines;
  return [...lines.slice(0, maxLines), `  ${foldNote(lines.length - maxLines)}`];
}
