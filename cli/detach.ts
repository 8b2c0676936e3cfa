import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { MycoError, type ErrorInfo, type SessionEvent } from '../src/index.ts';
import { paint, print, printAside, printJson } from './output.ts';
import { alertFor } from './tui/event-lines.ts';

/** What this same program prints under `--json`. */
type Line = SessionEvent | ({ type: 'error' } & ErrorInfo);

/** Runs this command line again in the background, and returns once its plan has started, so that a bad one is still an error here. */
export async function runDetached(json: boolean): Promise<void> {
  const [script = '', ...args] = process.argv.slice(1).filter((arg) => arg !== '--detach');
  const child = spawn(process.execPath, [script, '--json', ...args], {
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  child.unref();
  let session = '';
  try {
    for await (const text of createInterface({ input: child.stdout })) {
      const line = JSON.parse(text) as Line;
      if (line.type === 'error') throw MycoError.fromJSON(line);
      if (line.type === 'session') session = line.id;
      if (line.type === 'plan.started') return announce(session, child.pid, json);
      const alert = alertFor(line);
      if (alert) printAside(alert);
    }
  } finally {
    child.stdout.destroy();
  }
  throw new MycoError('Internal', 'The background process ended before the plan started.', {
    hint: 'Run it without --detach to see why.',
  });
}

function announce(session: string, pid: number | undefined, json: boolean): void {
  if (json) return printJson({ type: 'detached', session, pid });
  print(session);
  printAside(paint('dim', 'It runs in the background. `myco attach` shows it, and `myco cancel` stops it.'));
}
