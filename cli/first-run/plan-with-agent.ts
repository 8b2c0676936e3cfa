import { existsSync } from 'node:fs';
import type { SessionOptions } from '../../src/index.ts';
import { startDraft } from '../../src/internal.ts';
import { printHint, printStderr } from '../output.ts';
import { showPlan } from '../show-plan.ts';
import { showRun } from '../show-run.ts';
import { askLine, askYesOrNo } from './questions.ts';

/** Replaces the chat for a user who chose an external agent: runs a plan file that they name, or drafts one from their goal. */
export async function planWithAgent(options: SessionOptions, firstMessage: string): Promise<unknown> {
  const run = (plan: string): Promise<unknown> => showPlan({ ...options, plan }, false);
  const commandFor = (plan: string): string => `\`myco orchestrate ${plan} --agent ${options.agent}\``;
  printStderr('The chat needs a model, so this agent works from a plan: a Markdown list of tasks.');
  const goal = firstMessage || (await askLine('Say what to build, or name a plan file to run:'));
  if (!goal) return printHint(`${commandFor('PLAN')} runs one later.`);
  if (/\.(md|markdown)$/i.test(goal) && (existsSync(goal) || !/\s/.test(goal))) return run(goal);

  const output = unusedPlanName();
  const { status } = await showRun((hooks) => startDraft({ ...options, goal, output, ...hooks }), false);
  if (status !== 'done') return undefined;
  const isWanted = await askYesOrNo(`Read ${output}, and edit it if you like. Run it now?`);
  return isWanted ? run(output) : printHint(`${commandFor(output)} runs it later.`);
}

function unusedPlanName(): string {
  for (let number = 1; ; number++) {
    const name = number === 1 ? 'plan.md' : `plan-${number}.md`;
    if (!existsSync(name)) return name;
  }
}
