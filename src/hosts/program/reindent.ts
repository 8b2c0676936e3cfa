/* Adapts a text replacement that a model wrote with more or less indentation than the file has. */

export interface Replacement {
  oldText: string;
  newText: string;
}

/**
 * The replacement at the file's own depth. Undefined unless that is certain: the old text is whole lines, only one place
 * has them at any depth, all are off by the same indentation, and each new line can be moved likewise.
 */
export function atDepthOfFile(lines: string[], { oldText, newText }: Replacement): Replacement | undefined {
  const ending = oldText.endsWith('\n') ? '\n' : '';
  const written = oldText.replace(/\r?\n$/, '').split(/\r?\n/);
  const found = onlyPlaceOf(written, lines);
  const first = written.findIndex((line) => !isBlank(line));
  if (!found || first === -1) return undefined;

  const [from, to] = [indentOf(written[first]), indentOf(found[first])];
  const added = to.slice(0, Math.max(0, to.length - from.length));
  const removed = from.slice(0, Math.max(0, from.length - to.length));
  const canMove = (line: string): boolean => isBlank(line) || line.startsWith(removed);
  const moved = (line: string): string => (isBlank(line) ? line : added + line.slice(removed.length));
  const isUniform = written.every((line, at) => isBlank(line) || (canMove(line) && moved(line) === found[at]));
  const newLines = newText.split(/\r?\n/);
  if (from === to || !isUniform || !newLines.every(canMove)) return undefined;
  return { oldText: found.join('\n') + ending, newText: newLines.map(moved).join('\n') };
}

/** The file's lines that equal the wanted ones but for indentation, if exactly one run of lines does. */
function onlyPlaceOf(wanted: string[], lines: string[]): string[] | undefined {
  const flush = (texts: string[]): string => `\n${texts.map((line) => line.trimStart()).join('\n')}\n`;
  const [haystack, needle] = [flush(lines), flush(wanted)];
  const at = haystack.indexOf(needle);
  if (at === -1 || haystack.includes(needle, at + 1)) return undefined;
  const start = haystack.slice(0, at).split('\n').length - 1;
  return lines.slice(start, start + wanted.length);
}

export function indentOf(line = ''): string {
  return line.slice(0, line.length - line.trimStart().length);
}

function isBlank(line: string): boolean {
  return line.trim() === '';
}
