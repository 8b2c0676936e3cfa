import type { Command } from 'commander';
import { findSession, retrySession, type RetryOptions } from '../../src/index.ts';
import { dropBudgetOption, positiveInteger, withAgentFlags } from '../flags.ts';
import { showRun } from '../show-run.ts';
import { print, printJson, usageError } from '../output.ts';

type Flags = Omit<RetryOptions, 'tasks'> & { json?: boolean };

export function addRetry(program: Command): void {
  const command = program
    .command('retry')
    .description('try failed tasks again, and then those that were skipped for them')
    .argument('[tasks...]', 'their ids (default: all that have failed)')
    .option('-p, --prompt <text>', 'a message for their workers, such as the answer to a question')
    .option('--fresh', 'start from nothing, and not from the work that they left')
    .option('--session <id>', "an id or the start of one (default: this project's latest session)")
    .option('-j, --jobs <n>', 'how many agents work at once', positiveInteger)
    .addOption(dropBudgetOption());

  withAgentFlags(command).action(async (tasks: string[], flags: Flags) => {
    const { json = false, ...options } = { ...program.opts<Flags>(), ...flags, tasks };
    const session = await findSession(options);
    if ((await session.summary()).status !== 'live') {
      await showRun((hooks) => retrySession({ ...options, session: session.id, ...hooks }), json, {});
      return;
    }
    const { prompt, agent, model, effort, fresh, jobs, budget, sandbox } = options;
    if ([jobs, budget, options.dropBudget, sandbox].some((each) => each !== undefined))
      throw usageError('A session that is running keeps its --jobs, --budget and --sandbox. Leave those out.');
    const opened = await session.retry({ tasks, prompt, agent, model, effort, fresh });
    if (json) printJson({ session: session.id, tasks: opened });
    else print(`Opened again: ${opened.join(', ')}.`);
  });
}
