import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { MycoError, type ErrorInfo, type SessionEvent } from '../src/index.ts';
import { NotStarted } from '../src/internal.ts';
import { EXIT_NOT_STARTED } from './exit-codes.ts';
import { print, printHint, printStderr, printJson } from './output.ts';
import { alertLine } from './tui/event-lines.ts';

/** One line that myco prints under `--json`. */
type JsonLine = SessionEvent | ({ type: 'error' } & ErrorInfo) | { type: 'preparing'; text: string };

/** Reruns this command line in the background. Waits until the plan has started, so that a bad plan is still reported here. */
export async function runDetached(json: boolean): Promise<void> {
  const [script = '', ...args] = process.argv.slice(1).filter((arg) => arg !== '--detach');
  const child = spawn(process.execPath, [script, '--json', ...args], {
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const exited = new Promise<number | null>((resolve) => child.once('exit', resolve));
  let session = '';
  try {
    for await (const text of createInterface({ input: child.stdout })) {
      const line = JSON.parse(text) as JsonLine;
      if (line.type === 'error') throw await errorOf(line, exited);
      if (line.type === 'session') session = line.id;
      if (line.type === 'plan.started') return announce(session, child.pid, json);
      const alert = line.type === 'preparing' ? line.text : alertLine(line);
      if (alert) printStderr(alert);
    }
  } finally {
    child.stdout.destroy();
    child.unref();
  }
  const hint = 'Run it without --detach to see why.';
  throw new MycoError('Internal', 'The background process ended before the plan started.', { hint });
}

/** The error of the background process, as one that gives this process the same exit code. */
async function errorOf(error: ErrorInfo, exited: Promise<number | null>): Promise<MycoError> {
  return (await exited) === EXIT_NOT_STARTED
    ? new NotStarted(error.code, error.message, error)
    : MycoError.fromJSON(error);
}

function announce(session: string, pid: number | undefined, json: boolean): void {
  if (json) return printJson({ type: 'detached', session, pid });
  print(session);
  printHint('It runs in the background. `myco attach` shows it, and `myco cancel` stops it.');
}
