import { Option, type Command } from 'commander';
import { MycoError, previewPlan, startPlan, type PlanOptions, type Result } from '../../src/index.ts';
import { runDetached } from '../detach.ts';
import { UNFIT } from '../exit-codes.ts';
import { idList, positiveInteger, withAgentFlags } from '../flags.ts';
import { follow } from '../follow.ts';
import { paint, print, printAside, printJson } from '../output.ts';
import { oneLine } from '../tui/text.ts';

type Format = 'text' | 'mermaid';
type Flags = Omit<PlanOptions, 'plan'> & { dryRun?: boolean; format?: Format; detach?: boolean; json?: boolean };

export function addOrchestrate(program: Command): void {
  const command = program
    .command('orchestrate')
    .description('run a Markdown plan: each task in a worktree, gated, merged, and landed on your branch')
    .argument('<plan>', 'the plan file')
    .option('--dry-run', 'show how the plan is read, and start nothing')
    .addOption(
      new Option('--check', 'try setup, the gates and the hooks in a worktree, with no model').conflicts([
        'dryRun',
        'detach',
      ]),
    )
    .addOption(new Option('--format <format>', 'of a dry run; mermaid draws the graph').choices(['text', 'mermaid']))
    .option(
      '-j, --jobs <n>',
      'how many tasks run at once (default: 8, or on a fleet all that it has room for)',
      positiveInteger,
    )
    .option('--verify <command>', "the gate of every task, in place of the plan's")
    .option('--setup <command>', "what prepares a worktree, in place of the plan's")
    .option('--attempts <n>', 'how many tries a worker gets (default: 3)', positiveInteger)
    .option('--only <ids>', 'run only these tasks, separated by commas', idList)
    .option('--again', "run open tasks even if git's history shows that they have landed")
    .addOption(
      new Option('--order <order>', 'sequential: each task waits for the one above').choices([
        'declared',
        'sequential',
      ]),
    )
    .addOption(new Option('--isolation <kind>', 'none: tasks share this folder').choices(['worktree', 'none']))
    .option('--hosts <names>', 'share the tasks among these hosts, separated by commas', idList)
    .addOption(
      new Option('--engine <engine>', 'temporal: run it on a fleet of `myco worker`s').choices([
        'embedded',
        'temporal',
      ]),
    )
    .option('--remote <name>', 'the git remote that the fleet shares (default: origin)')
    .option('--detach', 'run in the background, and print the id of the session')
    .option('--no-merge', 'leave the work on the integration branch');

  withAgentFlags(command).action(async (plan: string, flags: Flags) => {
    // Flags before the name of the command count too.
    const { dryRun, format, detach, json = false, ...options } = { ...program.opts<Flags>(), ...flags };
    if (format && (!dryRun || json)) {
      throw new MycoError('UsageInvalid', '--format needs --dry-run, and cannot go with --json.');
    }
    if (dryRun) await preview({ plan, ...options }, json ? 'json' : (format ?? 'text'));
    else if (options.check) await check({ plan, ...options }, json);
    else if (detach) await runDetached(json);
    else await orchestrate({ plan, ...options }, json);
  });
}

export function orchestrate(options: PlanOptions, json: boolean): Promise<Result> {
  return follow((hooks) => startPlan({ ...options, ...hooks }), json, options);
}

async function check(options: PlanOptions, json: boolean): Promise<void> {
  const { status } = await follow((hooks) => startPlan({ ...options, ...hooks }), json);
  if (status === 'failed') process.exitCode = UNFIT;
}

async function preview(query: PlanOptions, format: Format | 'json'): Promise<void> {
  const plan = await previewPlan(query);
  if (format === 'json') return printJson(plan);
  for (const { line, message } of plan.warnings) {
    printAside(`${paint('yellow', 'warning:')} ${oneLine(`${query.plan}:${line}: ${message}`)}`);
  }
  const draw =
    format === 'mermaid'
      ? (await import('../tui/plan-diagram.ts')).planDiagram
      : (await import('../tui/plan-explanation.ts')).planExplanation;
  print(draw(plan).join('\n'));
}
