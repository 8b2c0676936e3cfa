/* Draws the output of a command or of another tool. */
import { startOf } from '../../src/internal.ts';
import { foldNote, type Layout } from './folding.ts';
import { breakIntoRows, paint, sanitize, truncate, wrapWithBullet } from './style.ts';

export const NO_OUTPUT = '(no output)';
const FOLDED_LINES = { success: 5, failure: 12 };
/** How many last lines of a failed command are shown when its output is folded. They hold the summary and the exit code. */
const SUMMARY_LINES = 4;
const BAR = '  │';

/** What a line that says why a command failed looks like, the surest first. */
const FAILURE_SIGNS = [
  [/(Error|Exception)(:| \[)/, /\b(error|fatal|panic)(\[\w+\]| [A-Z]+\d+)?:/i, /^E {2,}\S/, /\bpanicked at\b/],
  [/\b(FAIL|FAILED|FAILURE|ERROR)\b/, /^not ok\b/, /[✗✘✕✖×] /],
  [/\b(error|fail(ed|ure|s)?|expected|denied|not found|no such|cannot)\b/i],
];
/** The line of a test that passed, whose name may speak of errors. */
const PASSED = /^\s*(ok|PASS|[✓✔√])\s|\b(PASSED|ok)$/;

export interface CallResult {
  output: string;
  isError: boolean;
}

/** Draws a tool's output. When folded, it shows only the end, and for a failure also the first lines that give the cause. */
export function outputLines(
  { output, isError }: CallResult,
  { width, isOpen }: Layout,
  maxLines = FOLDED_LINES[isError ? 'failure' : 'success'],
): string[] {
  if (output === NO_OUTPUT) return [];
  const lines = printedLines(output);
  if (isOpen) return lines.flatMap((line) => breakIntoRows(line, width - BAR.length - 1).map(barred));

  const cause = isError ? causeIn(lines) : undefined;
  const draw = (from: number, to: number): string[] =>
    lines.slice(from, to).flatMap((line, offset) => {
      // The cause, and an error's last line, say what to do, so they are wrapped and not cut.
      const isVital = isError && [cause, lines.length - 1].includes(from + offset);
      if (!isVital) return truncate(barred(line), width);
      return wrapWithBullet(paint('dim', BAR), paint('red', startOf(line, width * 4)), width, '    ');
    });
  const fold = (from: number, to: number): string[] =>
    to - from > 1 ? [truncate(`${paint('dim', BAR)} ${foldNote(to - from)}`, width)] : draw(from, to);

  const lastStart = Math.max(0, lines.length - maxLines);
  if (cause === undefined || cause >= lastStart) return [...fold(0, lastStart), ...draw(lastStart, lines.length)];
  const start = Math.max(0, cause - 2);
  const [end, summary] = [start + maxLines - SUMMARY_LINES, lines.length - SUMMARY_LINES];
  return [...fold(0, start), ...draw(start, end), ...fold(end, summary), ...draw(summary, lines.length)];
}

/** The last lines of a command that still runs. */
export function runningOutputLines(output: string, maxLines: number, width: number): string[] {
  const lines = printedLines(output);
  return lines.slice(Math.max(0, lines.length - maxLines)).map((line) => truncate(barred(line), width));
}

function barred(line: string): string {
  return paint('dim', `${BAR} ${line}`);
}

function printedLines(output: string): string[] {
  // A progress bar redraws its line after a carriage return; keep only the last version.
  const lastVersion = (line: string): string => line.split('\r').findLast(Boolean) ?? '';
  const lines = sanitize(output.split('\n').map(lastVersion).join('\n')).trimEnd().split('\n');
  return lines.filter((line, index) => line.trim() !== '' || index > 0);
}

function causeIn(lines: string[]): number | undefined {
  const firstWith = (signs: RegExp[]): number =>
    lines.findIndex((line) => signs.some((sign) => sign.test(line)) && !PASSED.test(line));
  return FAILURE_SIGNS.map(firstWith).find((index) => index >= 0);
}
