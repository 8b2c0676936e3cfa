import { existsSync } from 'node:fs';
import { Option, type Command } from 'commander';
import { previewPlan, startPlan, type PlanOptions, type PlanPreview } from '../../src/index.ts';
import { runDetached } from '../detach.ts';
import { EXIT_NOT_STARTED } from '../exit-codes.ts';
import { idList, oneOf, positiveInteger, withAgentFlags } from '../flags.ts';
import { withModel } from '../first-run/with-model.ts';
import { showPlan } from '../show-plan.ts';
import { showRun } from '../show-run.ts';
import { asWarning, print, printStderr, printJson, usageError } from '../output.ts';
import { oneLine } from '../tui/text.ts';

type Format = 'text' | 'mermaid';
type Flags = Omit<PlanOptions, 'plan'> & { dryRun?: boolean; format?: Format; detach?: boolean; json?: boolean };

export function addOrchestrate(program: Command): void {
  const check = new Option('--check', 'try setup, the gates and the hooks in a worktree, with no model');
  const command = program
    .command('orchestrate')
    .description('run a Markdown plan: each task in a worktree, gated, merged, and landed on your branch')
    .argument('<plan>', 'the plan file')
    .option('--dry-run', 'show how the plan is read, and start nothing')
    .addOption(check.conflicts(['dryRun', 'detach']))
    .addOption(oneOf('--format <format>', 'for --dry-run; mermaid draws the graph', ['text', 'mermaid']))
    .option('-j, --jobs <n>', 'how many tasks run at once (default: 8, or all that a fleet can take)', positiveInteger)
    .option('--verify <command>', "the command that every task must pass, in place of the plan's")
    .option('--setup <command>', "the command that prepares a worktree, in place of the plan's")
    .option('--attempts <n>', 'how many tries a worker gets (default: 3)', positiveInteger)
    .option('--review [model]', "have each task, and then the whole, reviewed (default: by the worker's model)")
    .option('--no-review', 'review nothing, whatever the plan says')
    .option('--strict', 'fail work that would only be flagged')
    .option(
      '--overnight',
      'rehearse, then run with review, --strict, a fresh try, long waits and the machine kept awake',
    )
    .option('--only <ids>', 'run only these tasks, separated by commas', idList)
    .option('--again', "run open tasks even if git's history shows that they have landed")
    .addOption(oneOf('--order <order>', 'sequential: each task waits for the one above', ['declared', 'sequential']))
    .addOption(oneOf('--isolation <kind>', 'none: tasks share this folder', ['worktree', 'none']))
    .option('--hosts <names>', 'share the tasks among these hosts, separated by commas', idList)
    .addOption(oneOf('--engine <engine>', 'temporal: run it on a fleet of `myco worker`s', ['embedded', 'temporal']))
    .option('--pr', 'push the work and open a pull request, in place of landing')
    .option('--remote <name>', 'the git remote that --pr pushes to, or that the fleet shares (usually origin)')
    .option('--detach', 'run in the background, and print the id of the session')
    .option('--no-merge', 'leave the work on the integration branch');

  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (args) => parseOptions(withPlanBeforeReview(args));

  withAgentFlags(command).action(async (plan: string, flags: Flags) => {
    // `program.opts` has the flags that were given before the word `orchestrate`.
    const { dryRun, format, detach, json = false, ...options } = { ...program.opts<Flags>(), ...flags };
    if (format && (!dryRun || json)) throw usageError('--format needs --dry-run, and cannot go with --json.');
    if (dryRun) await preview({ plan, ...options }, json ? 'json' : (format ?? 'text'));
    else if (options.check) await preflight({ plan, ...options }, json);
    else
      await withModel({ mayAsk: !json && !detach }, (chosen) => run({ plan, ...options, ...chosen }, { detach, json }));
  });
}

async function run(options: PlanOptions, { detach, json = false }: Pick<Flags, 'detach' | 'json'>): Promise<void> {
  if (options.overnight) printStderr(briefing(await previewPlan(options)));
  await (detach ? runDetached(json) : showPlan(options, json));
}

/** In `--review plan.md`, commander would take the plan for the reviewer's model. */
function withPlanBeforeReview(args: string[]): string[] {
  const at = args.indexOf('--review');
  const next = args[at + 1] ?? '';
  const isPlan = at >= 0 && !next.startsWith('script/') && (existsSync(next) || next.endsWith('.md'));
  return isPlan ? args.toSpliced(at, 2, next, '--review') : args;
}

async function preflight(options: PlanOptions, json: boolean): Promise<void> {
  const { status } = await showRun((hooks) => startPlan({ ...options, ...hooks }), json);
  if (status === 'failed') process.exitCode = EXIT_NOT_STARTED;
}

async function preview(query: PlanOptions, format: Format | 'json'): Promise<void> {
  const plan = await previewPlan(query);
  if (format === 'json') return printJson(plan);
  for (const { line, message } of plan.warnings) printStderr(asWarning(oneLine(`${query.plan}:${line}: ${message}`)));
  const draw =
    format === 'mermaid'
      ? (await import('../tui/plan-diagram.ts')).planDiagram
      : (await import('../tui/plan-explanation.ts')).planExplanation;
  print(draw(plan).join('\n'));
  // A diagram is piped to other programs, so nothing may follow it.
  if (plan.overnight) (format === 'mermaid' ? printStderr : print)(`\n${briefing(plan)}`);
}

function briefing({ overnight = [] }: PlanPreview): string {
  return ['Overnight:', ...overnight.map((sentence) => `  ${oneLine(sentence)}`)].join('\n');
}
