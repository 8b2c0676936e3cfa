/* Reads a patch in the format of OpenAI's `apply_patch`, and forgives the slips that leave its meaning certain. */
import { posix } from 'node:path';
import { startOf } from '../../core/cuts.ts';
import { toolFailure, type MycoError } from '../../core/errors.ts';
import { plainPath } from '../../core/written-path.ts';
import type { FilePatch, Hunk } from '../../hosts/protocol.ts';

const BEGIN = /^\s*\*{3} ?Begin Patch[ *]*$/i;
const END = /^\*{3} ?End Patch[ *]*$/i;
const FILE_HEADER = /^\*{3} ?(Add|Update|Delete) File:(.*)$/i;
const MOVE = /^\*{3} ?Move to:(.*)$/i;
const END_OF_FILE = /^\*{3} ?End of File[ *]*$/i;
const NO_NEWLINE = '\\ No newline at end of file';
/** `@@ -12,3 +12,4 @@`, as in a unified diff. */
const NUMBERED_HEADER = /^@@ -(\d+)(?:,\d+)? \+\d+(?:,\d+)? @@/;
const GIT_HEADER = /^(diff --git|index|---|\+\+\+) /;
const LONGEST_QUOTE = 200;

const FORMAT = `The format:
*** Begin Patch
*** Add File: PATH
+each line
*** Update File: PATH
*** Move to: NEW_PATH (optional)
@@ a line above the change (optional)
 context
-removed
+added
*** Delete File: PATH
*** End Patch`;

/** The header of one file, and the lines under it. */
interface Section {
  action: string;
  path: string;
  body: string[];
}

export function parsePatch(patch: string): FilePatch[] {
  const sections = sectionsOf(patch);
  if (sections.length === 0) throw malformed('it names no file');
  return sections.map(({ action, path, body }) => {
    if (path === '') throw malformed('a header has no path');
    if (action === 'add') return { action, path, text: addedText(path, body) };
    if (action === 'update') return update(path, body);
    const stray = body.find((line) => line.trim() !== '' && !/^(-|@@)/.test(line));
    if (stray !== undefined) throw malformed(`${quoted(stray)} follows the deletion of ${path}`);
    return { action: 'delete', path };
  });
}

/** The patch with its relative paths moved under `folder`, as a `cd` before it would have done. */
export function patchInFolder(patch: string, folder: string): string {
  const moved = (line: string): string => {
    const written = FILE_HEADER.exec(line)?.[2] ?? MOVE.exec(line)?.[1];
    if (!written) return line;
    const path = plainPath(written);
    return /^(\/|~\/)/.test(path) ? line : `${line.slice(0, -written.length)} ${posix.join(folder, path)}`;
  };
  return linesOfPatch(patch).map(moved).join('\n');
}

/** The lines of a patch, without any indentation that the whole patch has. */
function linesOfPatch(patch: string): string[] {
  const lines = patch.split(/\r?\n/);
  const indent =
    /^[ \t]*/.exec(lines.find((line) => /^\s*\*{3} ?(Add|Update|Delete) File:/i.test(line)) ?? '')?.[0] ?? '';
  return lines.map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line));
}

/** What is outside `Begin Patch` and `End Patch`, such as a code fence or the rest of a here-document, is left out. */
function sectionsOf(patch: string): Section[] {
  const lines = linesOfPatch(patch);
  const lastFilled = lines.findLastIndex((line) => line.trim() !== '');
  // After the `+` lines of a new file, a model may put a `+` before `*** End Patch` too.
  if (!lines.some((line) => END.test(line)) && END.test(lines[lastFilled]?.replace(/^[+ ]+/, '') ?? ''))
    lines[lastFilled] = '*** End Patch';

  const sections: Section[] = [];
  let section: Section | undefined;
  let isOpen = false;
  for (const line of lines) {
    const [, action, path = ''] = FILE_HEADER.exec(line) ?? [];
    if (action) sections.push((section = { action: action.toLowerCase(), path: plainPath(path), body: [] }));
    else if (END.test(line)) [section, isOpen] = [undefined, false];
    else if (BEGIN.test(line) && (!section || line.startsWith('*'))) [section, isOpen] = [undefined, true];
    else if (line.trimEnd() === '***') continue;
    else if (section) section.body.push(line);
    else if (isOpen ? line.trim() !== '' : sections.length > 0 && /^(@@|[+-])/.test(line))
      throw malformed(`${quoted(line)} is under no file's header`);
  }
  if (isOpen) throw malformed('it has no "*** End Patch", so it may have been cut off');
  return sections;
}

function addedText(path: string, body: string[]): string {
  const lines = withoutEmptyEnd(
    body.filter((line, index) => !END_OF_FILE.test(line) && !(index === 0 && line.startsWith('@@'))),
  );
  const end = lines.at(-1) === NO_NEWLINE && lines.pop() ? '' : '\n';
  const bare = lines.find((line) => line !== '' && !line.startsWith('+'));
  if (bare !== undefined && lines.some((line) => line.startsWith('+')))
    throw malformed(`each line of the new file ${path} must start with +, and ${quoted(bare)} does not`);
  const texts = bare === undefined ? lines.map((line) => line.slice(1)) : lines;
  return texts.length > 0 ? texts.join('\n') + end : '';
}

function update(path: string, body: string[]): FilePatch {
  const hunks: Hunk[] = [];
  let moveTo: string | undefined;
  let open: Hunk | undefined;
  const current = (): Hunk => {
    if (!open) hunks.push((open = { anchors: [], lines: [], isAtEnd: false }));
    return open;
  };
  const firstHunk = Math.max(
    0,
    body.findIndex((line) => line.startsWith('@@')),
  );
  const preamble = body.slice(0, firstHunk);
  const hasGitHeader = preamble.at(-1)?.startsWith('+++ ') && preamble.every((line) => GIT_HEADER.test(line));
  for (const line of withoutEmptyEnd(body.slice(hasGitHeader ? firstHunk : 0))) {
    const destination = MOVE.exec(line)?.[1];
    if (destination !== undefined) moveTo = plainPath(destination);
    else if (line.startsWith('@@')) {
      if (open?.lines.length) open = undefined;
      readHunkHeader(line, current());
    } else if (END_OF_FILE.test(line)) {
      current().isAtEnd = true;
      open = undefined;
    } else if (line === NO_NEWLINE) current().endsWithNewline = current().lines.at(-1)?.sign === '-';
    else if (line.startsWith('*** ')) throw malformed(`${quoted(line)} is no header that a patch has`);
    else if (line !== '' || open?.lines.length) current().lines.push(hunkLine(line));
  }
  if (moveTo === '') throw malformed('a header has no path');
  const filled = hunks.filter(({ lines }) => lines.length > 0);
  if (moveTo === undefined && !filled.some(({ lines }) => lines.some(({ sign }) => sign !== ' ')))
    throw malformed(`the update of ${path} has no line that starts with + or -`);
  return { action: 'update', path, moveTo, hunks: filled };
}

function readHunkHeader(line: string, hunk: Hunk): void {
  const numbered = NUMBERED_HEADER.exec(line);
  const anchor = line
    .slice(2)
    .replace(/@@\s*$/, '')
    .trim();
  if (numbered) hunk.nearLine = Number(numbered[1]);
  else if (anchor !== '' && anchor !== '...') hunk.anchors.push(anchor);
}

/** A line with no sign is context that has lost its leading space. It must still match the file. */
function hunkLine(line: string): Hunk['lines'][number] {
  const [sign] = line;
  return sign === '+' || sign === '-' || sign === ' ' ? { sign, text: line.slice(1) } : { sign: ' ', text: line };
}

function withoutEmptyEnd(lines: string[]): string[] {
  return lines.slice(0, lines.findLastIndex((line) => line !== '') + 1);
}

function quoted(line: string): string {
  return JSON.stringify(startOf(line, LONGEST_QUOTE));
}

function malformed(why: string): MycoError {
  return toolFailure(`No file was changed. The patch cannot be read: ${why}. ${FORMAT}`);
}
