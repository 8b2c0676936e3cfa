import { diffLines } from 'diff';
import { startOf, type ToolCall } from '../../src/internal.ts';
import { oneLine } from '../tui/text.ts';
import { readCall, type CallInput, type ReadCall } from './call-input.ts';
import { markdownLines } from './markdown.ts';
import { truncate, wrapWithBullet, paint, sanitize, firstLines, revealControls } from './style.ts';

const MAX_LINES = { command: 4, output: 5, error: 8, diff: 30, created: 10 };
const NO_OUTPUT = '(no output)';
const CONTEXT_LINES = 2;
const DIFF_TIMEOUT_MS = 200;

export interface CallResult {
  output: string;
  isError: boolean;
}

/** Draws a tool call and its result in a few lines. */
export function toolCallLines(call: ToolCall, result: CallResult, width: number): string[] {
  // A patch is drawn a file at a time, and its error once.
  return readCall(call).flatMap((plain, index, { length }) => {
    const output = index === length - 1 ? result.output : NO_OUTPUT;
    return plainCallLines(plain, call.arguments, { ...result, output }, width);
  });
}

function plainCallLines(call: ReadCall, written: string, result: CallResult, width: number): string[] {
  const { input } = call;
  const bullet = paint(result.isError ? 'red' : 'green', '●');
  const where = [input.host && `on ${input.host}`, input.shell && `in ${input.shell}`].filter(Boolean).join(' ');
  const heading = (verb: string, object = '', note = ''): string =>
    truncate(`${bullet} ${paint('bold', verb)} ${oneLine(object)} ${paint('dim', oneLine(`${note} ${where}`))}`, width);
  const output = outputLines(result, width);
  const errorOutput = result.isError ? output : [];

  switch (call.name) {
    case 'bash': {
      const text = revealControls(input.command ?? '') + (where && paint('dim', `  ${oneLine(where)}`));
      const command = wrapWithBullet(`${bullet} ${paint('dim', '$')}`, text, width, '    ');
      return [...firstLines(command, MAX_LINES.command), ...output];
    }
    case 'str_replace_based_edit_tool': {
      const path = input.path?.replace(`${process.cwd()}/`, '');
      if (input.command === 'view') return [heading('Read', path), ...errorOutput];
      if (input.command === 'delete') return [heading('Delete', path), ...errorOutput];
      const verb = input.command === 'create' ? 'Write' : 'Edit';
      if (result.isError) return [heading(verb, path), ...output];
      const { lines, diffstat } = editDiff(input, width);
      const maxLines = input.command === 'create' ? MAX_LINES.created : MAX_LINES.diff;
      return [heading(verb, path, diffstat), ...firstLines(lines, maxLines)];
    }
    case 'spawn':
      return [heading('Spawn', input.name, input.task), ...errorOutput];
    case 'send':
      return [heading('Send', input.to, input.message), ...errorOutput];
    case 'report':
      return [
        heading('Report', input.status),
        ...(result.isError ? output : markdownLines(input.summary ?? '', width)),
      ];
    default: {
      // Only a plain word reads as a verb. Any other name, such as an MCP tool's, is shown as it is.
      const name = oneLine(call.name).replace(/^[a-z](?=[a-z]*$)/, (first) => first.toUpperCase());
      return [heading(name, '', written.replace(/^\{(.*)\}$/s, '$1').replaceAll('"', '')), ...output];
    }
  }
}

/** Draws the last lines of a command's output, since the end says whether the command worked. */
export function outputLines(
  { output, isError }: CallResult,
  width: number,
  maxLines = isError ? MAX_LINES.error : MAX_LINES.output,
): string[] {
  // A progress bar redraws its line after a carriage return; keep only the last version.
  const lines = sanitize(output.replace(/^.*\r(?=[^\n])/gm, ''))
    .trimEnd()
    .split('\n')
    .filter((line, index) => line.trim() !== '' || index > 0);
  if (output === NO_OUTPUT) return [];
  const shown =
    lines.length > maxLines + 1 ? [`… ${lines.length - maxLines} more lines`, ...lines.slice(-maxLines)] : lines;
  const bar = paint('dim', '  │');
  // An error's last line says what to do, so wrap that line and do not cut it.
  return shown.flatMap((line, index) =>
    isError && index === shown.length - 1
      ? wrapWithBullet(bar, paint('red', startOf(line, width * 4)), width, '    ')
      : truncate(`${bar} ${paint('dim', line)}`, width),
  );
}

function editDiff(input: CallInput, width: number): { lines: string[]; diffstat: string } {
  const { old_str: before = '', new_str, file_text, insert_text } = input;
  const withFinalNewline = (text: string): string => revealControls(text).replace(/(?<=[^\n])$/, '\n');
  const [from, to] = [withFinalNewline(before), withFinalNewline(file_text ?? insert_text ?? new_str ?? '')];
  const changes = diffLines(from, to, { timeout: DIFF_TIMEOUT_MS }) ?? [
    { value: from, removed: true, added: false },
    { value: to, removed: false, added: true },
  ];
  const counts = { '+': 0, '-': 0 };
  const lines = changes.flatMap(({ value, added, removed }, index) => {
    const rows = value.split('\n').slice(0, -1);
    if (added || removed) {
      const sign = added ? '+' : '-';
      counts[sign] += rows.length;
      return rows.map((row) => paint(added ? 'green' : 'red', `  ${sign} ${row}`));
    }
    const isNearChange = (at: number): boolean =>
      (index > 0 && at < CONTEXT_LINES) || (index < changes.length - 1 && at >= rows.length - CONTEXT_LINES);
    return rows.flatMap((row, at) =>
      isNearChange(at) ? paint('dim', `    ${row}`) : isNearChange(at - 1) && at > 0 ? paint('dim', '    …') : [],
    );
  });
  const diffstat = Object.entries(counts).flatMap(([sign, count]) => (count > 0 ? `${sign}${count}` : []));
  const fitted = lines.map((line, index) => (index <= MAX_LINES.diff ? truncate(line, width) : line));
  return { lines: fitted, diffstat: diffstat.join(' ') };
}
