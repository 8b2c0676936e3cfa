import { Option, type Command } from 'commander';
import { previewPlan, startPlan, type PlanOptions, type PlanQuery, type Result } from '../../src/index.ts';
import { runDetached } from '../detach.ts';
import { idList, positiveInteger, withAgentFlags } from '../flags.ts';
import { follow } from '../follow.ts';
import { paint, print, printAside, printJson } from '../output.ts';
import { columns, oneLine } from '../tui/text.ts';

type Flags = Omit<PlanOptions, 'plan'> & { dryRun?: boolean; detach?: boolean; json?: boolean };

export function addOrchestrate(program: Command): void {
  const command = program
    .command('orchestrate')
    .description('run a Markdown plan: each task in a worktree, gated, merged, and landed on your branch')
    .argument('<plan>', 'the plan file')
    .option('--dry-run', 'show how the plan is read, and start nothing')
    .option('-j, --jobs <n>', 'how many tasks run at once (default: 8)', positiveInteger)
    .option('--verify <command>', "the gate of every task, in place of the plan's")
    .option('--setup <command>', "what prepares a worktree, in place of the plan's")
    .option('--attempts <n>', 'how many tries a worker gets (default: 3)', positiveInteger)
    .option('--only <ids>', 'run only these tasks, separated by commas', idList)
    .addOption(
      new Option('--order <order>', 'sequential: each task waits for the one above').choices([
        'declared',
        'sequential',
      ]),
    )
    .addOption(new Option('--isolation <kind>', 'none: tasks share this folder').choices(['worktree', 'none']))
    .option('--detach', 'run in the background, and print the id of the session')
    .option('--no-merge', 'leave the work on the integration branch');

  withAgentFlags(command).action(async (plan: string, flags: Flags) => {
    // Flags before the name of the command count too.
    const { dryRun, detach, json = false, ...options } = { ...program.opts<Flags>(), ...flags };
    if (dryRun) await preview({ plan, ...options }, json);
    else if (detach) await runDetached(json);
    else await orchestrate({ plan, ...options }, json);
  });
}

export function orchestrate(options: PlanOptions, json: boolean): Promise<Result> {
  return follow((hooks) => startPlan({ ...options, ...hooks }), json);
}

async function preview(query: PlanQuery, json: boolean): Promise<void> {
  const plan = await previewPlan(query);
  if (json) return printJson(plan);
  for (const { line, message } of plan.warnings) {
    printAside(`${paint('yellow', 'warning:')} ${oneLine(`${query.plan}:${line}: ${message}`)}`);
  }
  const rows = plan.tasks.map(({ id, line, done, selected, after, title }) => {
    const state = done ? 'done' : selected ? 'to run' : 'left out';
    return [id, String(line), state, after.join(', '), oneLine(title)];
  });
  print(columns([['TASK', 'LINE', 'STATE', 'AFTER', 'TITLE'], ...rows], [1]).join('\n'));
}
