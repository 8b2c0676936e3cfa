import { MycoError, type ErrorInfo } from '../src/index.ts';
import { painter, printable } from './tui/text.ts';

const OUTPUT_LINES_SHOWN = 15;

/** Colours text for stderr, where progress, warnings and errors go. */
export const paintStderr = painter(process.stderr);

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: object): void {
  print(JSON.stringify(value));
}

export function printStderr(text: string): void {
  process.stderr.write(`${text}\n`);
}

export function printHint(text: string): void {
  printStderr(paintStderr('dim', text));
}

export function asWarning(text: string): string {
  return `${paintStderr('yellow', 'warning:')} ${text}`;
}

export function usageError(message: string, hint?: string): MycoError {
  return new MycoError('UsageInvalid', message, { hint });
}

export function printError(error: ErrorInfo | MycoError): void {
  printStderr(`${paintStderr('red', 'error:')} ${explain(error)}`);
}

/** Formats an error: its message, the last lines of the failed command's output, and its hint. */
export function explain({ message, output, hint }: ErrorInfo | MycoError): string {
  return [printable(message), ...quotedOutput(output), ...(hint ? [`  ${printable(hint)}`] : [])].join('\n');
}

/** The last lines of what a command printed, each after a bar. */
export function quotedOutput(output = ''): string[] {
  const text = printable(output).trimEnd();
  const lines = text ? text.split('\n') : [];
  const shown = lines.length > OUTPUT_LINES_SHOWN ? ['…', ...lines.slice(-OUTPUT_LINES_SHOWN)] : lines;
  return shown.map((line) => `  | ${line}`);
}
