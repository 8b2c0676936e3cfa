import type { Command } from 'commander';
import { startDraft } from '../../src/internal.ts';
import { withModel } from '../first-run/with-model.ts';
import { withAgentFlags, type AgentFlags } from '../flags.ts';
import { showRun } from '../show-run.ts';

type Flags = AgentFlags & { output?: string };

export function addPlan(program: Command): void {
  const command = program
    .command('plan')
    .description('have a model draft a plan for a goal, or find what can run in parallel in a plan that you have')
    .argument('<goal-or-file...>', 'what to achieve, or the file of a plan')
    .option('-o, --output <file>', 'a new file to write the plan to (default: print it)');
  withAgentFlags(command).action(async (words: string[], flags: Flags) => {
    const { json = false, ...options } = { ...program.opts<Flags>(), ...flags };
    await withModel({ mayAsk: !json }, (chosen) =>
      showRun((hooks) => startDraft({ goal: words.join(' '), ...options, ...chosen, ...hooks }), json),
    );
  });
}
