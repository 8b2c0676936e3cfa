/* Reads an instruction file together with the files that it imports as `@PATH`. */
import { realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, relative, resolve } from 'node:path';
import { decodeLines } from '../../core/encoding.ts';
import { orElse, type Warn } from '../../core/errors.ts';
import { fromHome } from '../../core/paths.ts';
import { ANYWHERE, catchUnreadable, holdsSecrets, readProjectFile } from '../../core/project-file.ts';

/** How much of an instruction file is read. It is more than an agent is ever shown. */
const LARGEST_BYTES = 64 * 1024;
const DEEPEST_IMPORT = 5;
const MOST_IMPORTS = 100;
const LONGEST_PATH = 1000;

/** `@` and a path, which may have a backslash before each space. An `@` inside a word, as in an email address, is not an import. */
const IMPORT = /(?<![\w@/.\\-])@((?:\\ |\S)+)/g;
const CODE_SPAN = /``[^\n]{1,1000}?``|`[^`]*`/g;
const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
/** Where a path may end inside a word: before punctuation, or before the `#` of a heading. */
const PUNCTUATION = /[.,;:!?)\]*_'"#>|、。，）]/g;
const MOST_ENDINGS = 12;

export interface Reading {
  /** Links and imports are not followed out of this folder: their author may have no right to read there. */
  root: string;
  /** The real paths of the files that have been read, none of which is read again. */
  seen: Set<string>;
  /** Names the rule that keeps a path from being read, if one does. */
  ruleAgainst: (path: string) => string | undefined;
  warn: Warn;
}

/** A file's text with its imports. A line that is only an import is replaced by the imported text; any other line is followed by it. */
export function readWithImports(file: string, { root, seen, ruleAgainst, warn }: Reading): string | undefined {
  let imports = 0;
  let room = 2 * LARGEST_BYTES;

  const read = (path: string, depth: number): string | undefined => {
    const real = orElse(path, () => realpathSync(path));
    if (seen.has(real)) return '';
    const skip: Warn = (reason) => warn(`${path} is not read as instructions: ${reason}.`);
    // Deny rules apply to imports and link targets only: a rule for ~/.claude is not meant to turn off the CLAUDE.md in it.
    const rule = (depth > 0 && ruleAgainst(path)) || (real !== path && ruleAgainst(real));
    if (rule) {
      skip(`it matches ${rule}`);
      return undefined;
    }
    const bytes = catchUnreadable(() => readProjectFile(path, { root, maxBytes: LARGEST_BYTES, cut: true }), skip);
    const lines = bytes && decodeLines(bytes);
    if (!lines || lines.some((line) => line.includes('\0'))) return undefined;
    seen.add(real);
    room -= bytes.length;
    return mapProse(lines, (line) => withImports(line, dirname(real), depth + 1)).join('\n');
  };

  const withImports = (line: string, folder: string, depth: number): string => {
    if (!line.includes('@')) return line;
    const found = [...line.replace(CODE_SPAN, ' ').matchAll(IMPORT)];
    const texts = found.flatMap(([, word = '']) => {
      const path = fileMeantBy(word, folder);
      return path !== undefined && mayImport(path, depth) ? (read(path, depth) ?? []) : [];
    });
    const isWholeLine = texts.length === 1 && line.trim() === found[0]?.[0];
    return (isWholeLine ? texts : [line, ...texts.filter(Boolean)]).join('\n');
  };

  const mayImport = (path: string, depth: number): boolean => {
    if (++imports === MOST_IMPORTS + 1) warn(`Only the first ${MOST_IMPORTS} imports of ${file} are followed.`);
    if (imports > MOST_IMPORTS) return false;
    const refusal =
      (holdsSecrets(path) && 'may hold secrets') ||
      (root !== ANYWHERE && path.endsWith('settings.local.json') && 'may hold secrets') ||
      (depth > DEEPEST_IMPORT && `is more than ${DEEPEST_IMPORT} imports deep`) ||
      (room <= 0 && 'would make it too long');
    if (refusal) warn(`${file} imports ${relative(dirname(file), path)}, which ${refusal}, and so is not read.`);
    return !refusal;
  };

  return read(file, 0);
}

/** Changes the lines that are outside fenced code. */
function mapProse(lines: string[], change: (line: string) => string): string[] {
  let open: string | undefined;
  return lines.map((line) => {
    const fence = FENCE.exec(line)?.[1];
    if (open === undefined && fence === undefined) return change(line);
    open = open === undefined ? fence : fence?.startsWith(open) ? undefined : open;
    return line;
  });
}

/** The file that a word names, less any punctuation after it. Most words, such as `@param`, name none. */
function fileMeantBy(word: string, folder: string): string | undefined {
  const name = word.slice(0, LONGEST_PATH).replaceAll('\\ ', ' ');
  const ends = [...name.matchAll(PUNCTUATION)].slice(0, MOST_ENDINGS).map(({ index }) => index);
  return [name.length, ...ends.reverse()]
    .map((end) => resolve(folder, fromHome(name.slice(0, end), homedir())))
    .find((path) => orElse(false, () => statSync(path, { throwIfNoEntry: false })?.isDirectory() === false));
}
