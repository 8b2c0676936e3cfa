import type { Command } from 'commander';
import { MycoError } from '../../src/index.ts';
import { hasTerminal } from '../tui/text.ts';

export function addAttach(program: Command): void {
  program
    .command('attach')
    .description('watch and steer a running session; it keeps running when you leave')
    .argument('[agent]', 'the agent to show first')
    .option('--session <id>', "an id or the start of one (default: this project's live session)")
    .action(async (agent: string | undefined, { session }: { session?: string }) => {
      if (!hasTerminal())
        throw new MycoError('UsageInvalid', '`myco attach` needs a terminal.', {
          hint: '`myco logs --follow` and `myco tree --watch` do not.',
        });
      await (await import('../chat/open-screen.ts')).attachToSession(session, agent);
    });
}
