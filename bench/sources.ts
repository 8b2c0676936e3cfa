/* A generated project of any size, and the work that is done on it. Each worker changes a file of its own. */
import type { Step } from './steps.ts';

const FOLDERS = 100;
const LINES = 20;

export const ECHO: Step = { does: 'run', command: 'echo ran-$((6 * 7))', shows: 'ran-42' };

export const pathOf = (file: number): string => `src/${file % FOLDERS}/${file}.js`;
export const lineOf = (file: number, line: number, value = 0): string =>
  `export const value${file}_${line} = ${value};`;

export function sources(files: number): Record<string, string> {
  const contentOf = (file: number): string =>
    Array.from({ length: LINES }, (_, line) => `${lineOf(file, line)}\n`).join('');
  return Object.fromEntries(Array.from({ length: files }, (_, file) => [pathOf(file), contentOf(file)]));
}

/** Two replies: a view, a search of the whole project and a command; then an edit and another command. */
export function changeFile(file: number): Step[][] {
  const path = pathOf(file);
  return [
    [
      { does: 'view', path, shows: lineOf(file, LINES - 1) },
      { does: 'search', pattern: `value${file}_7 =`, shows: `${path}:8:` },
      ECHO,
    ],
    [{ does: 'edit', path, line: lineOf(file, 7), text: lineOf(file, 7, 1) }, ECHO],
  ];
}
