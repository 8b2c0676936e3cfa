import { diffLines } from 'diff';
import * as z from 'zod';
import { parseJson, type ToolCall } from '../../src/internal.ts';
import { oneLine } from '../tui/text.ts';
import { markdownLines } from './markdown.ts';
import { fit, hanging, paint, safe, upTo, verbatim } from './style.ts';

const LINES = { command: 4, output: 5, error: 8, diff: 30, created: 10 };
const CONTEXT_LINES = 2;
const DIFF_MS = 200;

const words = z.string().optional().catch(undefined);
const inputSchema = z.object({
  command: words,
  path: words,
  host: words,
  shell: words,
  old_str: words,
  new_str: words,
  file_text: words,
  insert_text: words,
  name: words,
  task: words,
  to: words,
  message: words,
  summary: words,
  status: words,
});
type Input = z.infer<typeof inputSchema>;

export interface Outcome {
  output: string;
  isError: boolean;
}

/** A call with its result, in a few lines. `folder` is left off the start of paths. */
export function callLines(
  call: Pick<ToolCall, 'name' | 'arguments'>,
  outcome: Outcome,
  width: number,
  folder = process.cwd(),
): string[] {
  const input = inputOf(call.arguments);
  const mark = paint(outcome.isError ? 'red' : 'green', '●');
  const where = [input.host && `on ${input.host}`, input.shell && `in ${input.shell}`].filter(Boolean).join(' ');
  const heading = (verb: string, object = '', note = ''): string =>
    fit(`${mark} ${paint('bold', verb)} ${oneLine(object)} ${paint('dim', oneLine(`${note} ${where}`))}`, width);
  const output = outputLines(outcome, width);

  switch (call.name) {
    case 'bash': {
      const command = hanging(
        `${mark} ${paint('dim', '$')}`,
        verbatim(input.command ?? '') + (where && paint('dim', `  ${oneLine(where)}`)),
        width,
        '    ',
      );
      return [...upTo(command, LINES.command), ...output];
    }
    case 'str_replace_based_edit_tool': {
      const path = input.path?.replace(`${folder}/`, '');
      if (input.command === 'view') return [heading('Read', path), ...(outcome.isError ? output : [])];
      const verb = input.command === 'create' ? 'Write' : 'Edit';
      if (outcome.isError) return [heading(verb, path), ...output];
      const { lines, tally } = changeOf(input, width);
      return [heading(verb, path, tally), ...upTo(lines, input.command === 'create' ? LINES.created : LINES.diff)];
    }
    case 'spawn':
      return [heading('Spawn', input.name, input.task), ...(outcome.isError ? output : [])];
    case 'send':
      return [heading('Send', input.to, input.message), ...(outcome.isError ? output : [])];
    case 'report':
      return [
        heading('Report', input.status),
        ...(outcome.isError ? output : markdownLines(input.summary ?? '', width)),
      ];
    default:
      return [
        heading(
          oneLine(call.name).replace(/^./, (first) => first.toUpperCase()),
          '',
          call.arguments.replace(/^\{(.*)\}$/s, '$1').replaceAll('"', ''),
        ),
        ...output,
      ];
  }
}

/** The end of some output, which is where a command says how it went. */
export function outputLines(
  { output, isError }: Outcome,
  width: number,
  most = isError ? LINES.error : LINES.output,
): string[] {
  // Of a line that was redrawn, as a progress bar is, only the last form is kept.
  const lines = safe(output.replace(/^.*\r(?=[^\n])/gm, ''))
    .trimEnd()
    .split('\n')
    .filter((line, index) => line.trim() !== '' || index > 0);
  if (output === '(no output)') return [];
  const shown = lines.length > most + 1 ? [`… ${lines.length - most} more lines`, ...lines.slice(-most)] : lines;
  const bar = paint('dim', '  │');
  // The last line of an error is the one to act on, so it is shown whole.
  return shown.flatMap((line, index) =>
    isError && index === shown.length - 1
      ? hanging(bar, paint('red', line.slice(0, width * 4)), width, '    ')
      : fit(`${bar} ${paint('dim', line)}`, width),
  );
}

function changeOf(
  { old_str: before = '', new_str, file_text, insert_text }: Input,
  width: number,
): { lines: string[]; tally: string } {
  const ended = (text: string): string => verbatim(text).replace(/(?<=[^\n])$/, '\n');
  const [from, to] = [ended(before), ended(file_text ?? insert_text ?? new_str ?? '')];
  const changes = diffLines(from, to, { timeout: DIFF_MS }) ?? [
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
    const isNear = (at: number): boolean =>
      (index > 0 && at < CONTEXT_LINES) || (index < changes.length - 1 && at >= rows.length - CONTEXT_LINES);
    return rows.flatMap((row, at) =>
      isNear(at) ? paint('dim', `    ${row}`) : isNear(at - 1) && at > 0 ? paint('dim', '    …') : [],
    );
  });
  const tally = Object.entries(counts).flatMap(([sign, count]) => (count > 0 ? `${sign}${count}` : []));
  return { lines: lines.map((line, index) => (index <= LINES.diff ? fit(line, width) : line)), tally: tally.join(' ') };
}

function inputOf(json: string): Input {
  return parseJson(json, inputSchema) ?? {};
}
