import type { Command } from 'commander';
import { listSessions, type SessionSummary } from '../../src/index.ts';
import { print, printJson } from '../output.ts';
import { columns, oneLine } from '../tui/text.ts';

export function addSessions(program: Command): void {
  program
    .command('sessions')
    .description("list this project's sessions, the newest first")
    .option('--all', 'those of every project')
    .option('--json', 'print JSON')
    .action(async (_flags: unknown, command: Command) => {
      const { all, json } = command.optsWithGlobals<{ all?: boolean; json?: boolean }>();
      const sessions = await listSessions({ all });
      if (json) return printJson(sessions);
      if (sessions.length === 0)
        return print(all ? 'There are no sessions.' : 'This project has no sessions. --all lists those of others.');
      print(sessionTable(sessions, all ?? false).join('\n'));
    });
}

export function sessionTable(sessions: SessionSummary[], withProject: boolean): string[] {
  const rows = sessions.map(({ id, startedAt, status, project, title }) => [
    id,
    startedAt ? localTime(startedAt) : '',
    status,
    ...(withProject ? [oneLine(project)] : []),
    oneLine(title, 60),
  ]);
  return columns([['SESSION', 'STARTED', 'STATUS', ...(withProject ? ['PROJECT'] : []), 'TITLE'], ...rows]);
}

export function localTime(time: number): string {
  const shifted = new Date(time - new Date(time).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16).replace('T', ' ');
}
