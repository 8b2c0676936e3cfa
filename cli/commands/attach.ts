import type { Command } from 'commander';
import { usageError } from '../output.ts';
import { hasTerminal } from '../tui/text.ts';

export function addAttach(program: Command): void {
  program
    .command('attach')
    .description('watch and steer a running session; it keeps running when you leave')
    .argument('[agent]', 'the agent to show first')
    .option('--session <id>', "an id or the start of one (default: this project's live session)")
    .action(async (agent: string | undefined, { session }: { session?: string }) => {
      if (!hasTerminal())
        throw usageError('`myco attach` needs a terminal.', '`myco logs --follow` and `myco tree --watch` do not.');
      await (await import('../chat/open-screen.ts')).attachToSession(session, agent);
    });
}
