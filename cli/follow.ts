import type { Result, Run, SessionEvent, SessionOptions } from '../src/index.ts';
import { exitCodeOfRun, STOP_SIGNALS, type StopSignal } from './exit-codes.ts';
import { printAside, printJson } from './output.ts';
import { alertFor, lineFor } from './tui/event-lines.ts';
import { LiveRegion } from './tui/live-region.ts';
import { taskBoard } from './tui/task-table.ts';
import { isInteractive } from './tui/text.ts';

type Start = (hooks: Pick<SessionOptions, 'onEvent' | 'signal' | 'attended'>) => Promise<Run>;

/** Starts a run and shows it until it ends: as JSON, as a live board on a terminal, or as plain lines. */
export async function follow(start: Start, json: boolean): Promise<Result> {
  const region = !json && isInteractive(process.stderr) ? new LiveRegion(process.stderr) : undefined;
  const say = (line: string): void => (region ? region.printAbove(line) : printAside(line));
  const onEvent = (event: SessionEvent): void => {
    if (json) printJson(event);
    const line = json ? alertFor(event) : lineFor(event, region !== undefined);
    if (line) say(line);
  };

  const stop = new AbortController();
  let stoppedBy: StopSignal | undefined;
  const onSignal = (signal: StopSignal): void => {
    // The host ends every process when its pipe closes, so even this leaves nothing behind.
    if (stoppedBy && signal === 'SIGINT') process.exit(exitCodeOfRun('cancelled', signal));
    stoppedBy ??= signal;
    say('Stopping, and saving the work. Ctrl-C again stops at once.');
    stop.abort();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal);

  try {
    const run = await start({ onEvent, signal: stop.signal, attended: process.stderr.isTTY });
    region?.show((rows) => taskBoard(run.tasks(), rows));
    const result = await run.result;
    if (json) printJson(result);
    process.exitCode = exitCodeOfRun(result.status, stoppedBy);
    return result;
  } finally {
    region?.clear();
    for (const signal of STOP_SIGNALS) process.off(signal, onSignal);
  }
}
