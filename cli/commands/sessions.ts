import type { Command } from 'commander';
import { listSessions } from '../../src/index.ts';
import { print, printJson } from '../output.ts';

export function addSessions(program: Command): void {
  program
    .command('sessions')
    .description("list this project's sessions, the newest first")
    .option('--all', "list every project's sessions")
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const { all, json } = command.optsWithGlobals<{ all?: boolean; json?: boolean }>();
      const sessions = await listSessions({ all });
      if (json) return printJson(sessions);
      if (sessions.length === 0)
        return print(all ? 'There are no sessions.' : 'This project has no sessions. --all lists those of others.');
      const { sessionTable } = await import('../tui/session-table.ts');
      print(sessionTable(sessions, all ?? false).join('\n'));
    });
}
