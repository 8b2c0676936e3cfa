import type { ErrorInfo, MycoError } from '../src/index.ts';
import { painter, printable } from './tui/text.ts';

const OUTPUT_LINES_SHOWN = 15;

/** For what belongs on stderr: progress, warnings and errors. */
export const paint = painter(process.stderr);

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: object): void {
  print(JSON.stringify(value));
}

export function printAside(text: string): void {
  process.stderr.write(`${text}\n`);
}

export function printError(error: ErrorInfo | MycoError): void {
  printAside(`${paint('red', 'error:')} ${explain(error)}`);
}

/** The cause, the end of what its command printed, and what to do next. */
export function explain({ message, output, hint }: ErrorInfo | MycoError): string {
  const lines = output?.trimEnd().split('\n') ?? [];
  const shown = lines.length > OUTPUT_LINES_SHOWN ? ['…', ...lines.slice(-OUTPUT_LINES_SHOWN)] : lines;
  return printable([message, ...shown.map((line) => `  | ${line}`), `  ${hint}`].join('\n'));
}
