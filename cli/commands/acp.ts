import type { Command } from 'commander';
import { withModelFlags, type AgentFlags } from '../flags.ts';

export function addAcp(program: Command): void {
  withModelFlags(program.command('acp'))
    .description('serve the Agent Client Protocol on stdio; an editor starts this')
    .action(async (flags: AgentFlags) => (await import('../editor/serve.ts')).serveEditor(flags));
}
