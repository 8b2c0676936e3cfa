import type { Result, Run, SessionEvent, SessionOptions } from '../src/index.ts';
import { isErrorAnItem } from './attention-items.ts';
import { exitCodeOfRun, STOP_SIGNALS, type StopSignal } from './exit-codes.ts';
import { asWarning, explain, paintStderr, print, printStderr, printError, printJson } from './output.ts';
import { approvalLines, denialLines } from './tui/approvals.ts';
import { BellAndTitle } from './tui/bell-and-title.ts';
import { alertLine, progressLine } from './tui/event-lines.ts';
import { LiveRegion } from './tui/live-region.ts';
import { hasTerminal, isInteractive, oneLine, printable } from './tui/text.ts';

const STOPPING = 'Stopping, and saving the work. Ctrl-C again stops at once.';

type StartRun = (hooks: Pick<SessionOptions, 'onEvent' | 'onUnrecorded' | 'signal' | 'attended'>) => Promise<Run>;

/**
 * Starts a run, shows its progress until it ends, and prints its result. Progress is JSON with `--json`; the interactive screen for
 * a plan on a terminal; a redrawn table of tasks if only stderr is a terminal; or plain lines. `where` is set if the run may be a plan.
 */
export async function showRun(
  start: StartRun,
  json: boolean,
  where?: Pick<SessionOptions, 'cwd' | 'env'>,
): Promise<Result> {
  const hasScreen =
    where !== undefined && !json && hasTerminal() && isInteractive(process.stdout) && process.stderr.isTTY;
  const region = !json && !hasScreen && isInteractive(process.stderr) ? new LiveRegion(process.stderr) : undefined;
  const printLine = (line: string): void => (region ? region.printAbove(line) : printStderr(line));
  /** Lines kept back while the interactive screen is open. Any that the screen did not show are printed when it closes. */
  let deferred: { seq: number; line: string }[] | undefined = hasScreen ? [] : undefined;
  const bellAndTitle = new BellAndTitle(process.stderr);
  const onEvent = (event: SessionEvent): void => {
    bellAndTitle.onEvent(event);
    if (json) printJson(event);
    const line = json || deferred ? alertLine(event) : progressLine(event, region !== undefined || hasScreen);
    if (line && deferred) deferred.push({ seq: event.seq, line });
    else if (line) printLine(line);
  };

  const stop = new AbortController();
  let stoppedBy: StopSignal | undefined;
  let run: Run | undefined;
  const onSignal = (signal: StopSignal): void => {
    // A second Ctrl-C exits at once. No command is left running: the host kills them all when its pipe closes.
    if (stoppedBy && signal === 'SIGINT') {
      if (run) printLine(`Stopped. \`myco resume ${run.id}\` goes on from here.`);
      process.exit(exitCodeOfRun('cancelled', signal));
    }
    stoppedBy ??= signal;
    const line = run?.isOnFleet ? 'Leaving the run.' : STOPPING;
    if (deferred) deferred.push({ seq: Infinity, line });
    else printLine(line);
    stop.abort();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, onSignal);

  try {
    const started = (run = await start({
      onEvent,
      onUnrecorded: (warning) => printLine(asWarning(warning)),
      signal: stop.signal,
      attended: process.stderr.isTTY,
    }));
    const tables = region || started.kind === 'plan' ? await import('./tui/task-table.ts') : undefined;
    bellAndTitle.show(started.tree().approvals, () => started.tasks());
    if (where && deferred) {
      const { watchRun } = await import('./chat/open-screen.ts');
      const shown = await watchRun(started, { cwd: where.cwd, env: where.env }, stop.signal, () => onSignal('SIGINT'));
      for (const { seq, line } of deferred) if (seq > shown) printLine(line);
      deferred = undefined;
    }
    // A resumed session may already have requests waiting for approval, and emits no new event for them.
    for (const approval of hasScreen ? [] : started.tree().approvals)
      printLine(approvalLines(approval, paintStderr).join('\n'));
    if (tables) region?.show((rows) => tables.liveTaskTable(started.tasks(), rows));
    const result = await started.result;
    if (started.kind === 'plan' && !stoppedBy) bellAndTitle.ring();
    for (const warning of result.warnings ?? []) printLine(asWarning(oneLine(warning)));
    region?.clear();
    if (tables && started.kind === 'plan' && !json) print(tables.planSummary(result));
    printResult(result, started.kind, json, started.isOnFleet && stoppedBy ? 'detached' : result.status);
    process.exitCode = exitCodeOfRun(result.status, stoppedBy);
    return result;
  } finally {
    bellAndTitle.close();
    region?.clear();
    for (const signal of STOP_SIGNALS) process.off(signal, onSignal);
  }
}

function printResult(result: Result, kind: Run['kind'], json: boolean, howStopped: string): void {
  if (json) printJson(result);
  if (kind === 'prompt') for (const line of denialLines(result, paintStderr)) printStderr(line);
  // The plan's summary has already shown this error.
  if (kind === 'plan' && !json && isErrorAnItem(result)) return;
  if (result.error && (result.status === 'paused' || result.status === 'cancelled'))
    printStderr(`${paintStderr('yellow', `${howStopped}:`)} ${explain(result.error)}`);
  else if (result.error) printError(result.error);
  else if (kind === 'prompt' && !json) print(process.stdout.isTTY ? printable(result.text) : result.text);
}
