import { listHosts } from '../../../src/internal.ts';
import { hostLines } from '../../tui/host-table.ts';
import { jobLines, sessionLines } from '../session-and-job-tables.ts';
import { printTable, type SlashCommand } from './command.ts';

export const STATUS_COMMANDS: SlashCommand[] = [
  {
    name: 'session',
    description: 'Show usage, cache hits, and the cost by agent',
    run: async (view) =>
      printTable(view, sessionLines(view.session.id, view.latest, await (await view.control()).tree())),
  },
  {
    name: 'hosts',
    description: 'Show the hosts',
    run: async (view) => view.print(...hostLines(await listHosts({ ...view.options, session: view.session.id }))),
  },
  {
    name: 'jobs',
    description: 'Show the background jobs and shells',
    run: async (view) => printTable(view, jobLines(view.latest)),
  },
];
