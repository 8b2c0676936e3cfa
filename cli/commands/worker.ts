import type { Command } from 'commander';
import { EFFORTS, runWorker, type WorkerEvent, type WorkerOptions } from '../../src/internal.ts';
import { exitCodeOfRun, STOP_SIGNALS, type StopSignal } from '../exit-codes.ts';
import { agentOption, oneOf, positiveInteger, sandboxOption } from '../flags.ts';
import { asWarning, printStderr, printJson } from '../output.ts';
import { oneLine } from '../tui/text.ts';

type Flags = Pick<WorkerOptions, 'jobs' | 'agent' | 'model' | 'effort' | 'sandbox' | 'copyFrom'> & { json?: boolean };

export function addWorker(program: Command): void {
  program
    .command('worker')
    .description('take the tasks of plans that run with --engine temporal, from the server at TEMPORAL_ADDRESS')
    .option('-j, --jobs <n>', 'how many tasks it runs at once (default: 8)', positiveInteger)
    .addOption(agentOption('the external agent for runs that choose no agent or model'))
    .option('--model <provider/id>', 'the model for runs that do not choose one')
    .addOption(oneOf('--effort <level>', 'the effort for runs that do not choose one', EFFORTS))
    .addOption(sandboxOption('a run can make the sandbox stricter, but not looser'))
    .option('--copy-from <folder>', "the folder that has the files named by a plan's `copy`")
    .option('--json', 'print one event a line')
    .action(async (_flags: unknown, command: Command) => {
      const { json, ...options } = command.optsWithGlobals<Flags>();
      const stop = new AbortController();
      const onSignal = (signal: StopSignal): void => {
        if (stop.signal.aborted) process.exit(exitCodeOfRun('cancelled', signal));
        printStderr('Stopping, and leaving a checkpoint of each task for another worker. Ctrl-C again stops at once.');
        stop.abort();
      };
      for (const signal of STOP_SIGNALS) process.on(signal, onSignal);
      const onEvent = (event: WorkerEvent): void => (json ? printJson(event) : printStderr(workerEventLine(event)));
      await runWorker({ ...options, signal: stop.signal, onEvent });
    });
}

function workerEventLine(event: WorkerEvent): string {
  switch (event.type) {
    case 'ready':
      return `${event.name} is taking tasks from the queue "${event.taskQueue}" at ${event.address}, ${event.jobs} at a time.`;
    case 'task':
      return oneLine(`${event.session} ${event.task}: ${event.status}`);
    case 'warning':
      return asWarning(oneLine(event.message));
  }
}
