import type { Result, Run, SessionEvent, SessionOptions } from '../src/index.ts';
import { exitCodeOfRun, STOP_SIGNALS, type StopSignal } from './exit-codes.ts';
import { explain, paint, print, printAside, printError, printJson } from './output.ts';
import { approvalLines, denialLines } from './tui/approvals.ts';
import { alertFor, lineFor } from './tui/event-lines.ts';
import { LiveRegion } from './tui/live-region.ts';
import { hasTerminal, isInteractive, painter, printable } from './tui/text.ts';

const STOPPING = 'Stopping, and saving the work. Ctrl-C again stops at once.';

type Start = (hooks: Pick<SessionOptions, 'onEvent' | 'signal' | 'attended'>) => Promise<Run>;

/**
 * Starts a run and shows it until it ends: as JSON; as the live tree, for a plan on a terminal; as a board where the keyboard is
 * not to be had; or as plain lines. Then says how it went. `where` is given if the run may be a plan.
 */
export async function follow(
  start: Start,
  json: boolean,
  where?: Pick<SessionOptions, 'cwd' | 'env'>,
): Promise<Result> {
  const hasTree =
    where !== undefined && !json && hasTerminal() && isInteractive(process.stdout) && process.stderr.isTTY;
  const region = !json && !hasTree && isInteractive(process.stderr) ? new LiveRegion(process.stderr) : undefined;
  const say = (line: string): void => (region ? region.printAbove(line) : printAside(line));
  /** Set while the tree has the screen, for what it does not get to show. */
  let held: { seq: number; line: string }[] | undefined = hasTree ? [] : undefined;
  const onEvent = (event: SessionEvent): void => {
    if (json) printJson(event);
    const line = json || held ? alertFor(event) : lineFor(event, region !== undefined || hasTree);
    if (line && held) held.push({ seq: event.seq, line });
    else if (line) say(line);
  };

  const stop = new AbortController();
  let stoppedBy: StopSignal | undefined;
  let run: Run | undefined;
  const onSignal = (signal: StopSignal): void => {
    // The host ends every process when its pipe closes, so even this leaves nothing behind.
    if (stoppedBy && signal === 'SIGINT') {
      if (run) say(`Stopped. \`myco resume ${run.id}\` goes on from here.`);
      process.exit(exitCodeOfRun('cancelled', signal));
    }
    stoppedBy ??= signal;
    const line = run?.isOnFleet ? 'Leaving the run.' : STOPPING;
    if (held) held.push({ seq: Infinity, line });
    else say(line);
    stop.abort();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal);

  try {
    const started = (run = await start({ onEvent, signal: stop.signal, attended: process.stderr.isTTY }));
    const tables = region || started.kind === 'plan' ? await import('./tui/task-table.ts') : undefined;
    if (where && held) {
      const { watchRun } = await import('./chat/show.ts');
      const shown = await watchRun(started, { cwd: where.cwd, env: where.env }, stop.signal, () => onSignal('SIGINT'));
      for (const { seq, line } of held) if (seq > shown) say(line);
      held = undefined;
    }
    // Only a resumed session has any yet, and their events are long past.
    for (const approval of hasTree ? [] : started.tree().approvals) say(approvalLines(approval, paint).join('\n'));
    if (tables) region?.show((rows) => tables.taskBoard(started.tasks(), rows));
    const result = await started.result;
    region?.clear();
    if (tables && started.kind === 'plan' && !json) print(tables.summary(result, painter(process.stdout)));
    report(result, started.kind, json, started.isOnFleet && stoppedBy ? 'detached' : result.status);
    process.exitCode = exitCodeOfRun(result.status, stoppedBy);
    return result;
  } finally {
    region?.clear();
    for (const signal of STOP_SIGNALS) process.off(signal, onSignal);
  }
}

function report(result: Result, kind: Run['kind'], json: boolean, howStopped: string): void {
  if (json) printJson(result);
  if (kind === 'prompt') for (const line of denialLines(result, paint)) printAside(line);
  if (result.error && (result.status === 'paused' || result.status === 'cancelled'))
    printAside(`${paint('yellow', `${howStopped}:`)} ${explain(result.error)}`);
  else if (result.error) printError(result.error);
  else if (kind === 'prompt' && !json) print(process.stdout.isTTY ? printable(result.text) : result.text);
}
