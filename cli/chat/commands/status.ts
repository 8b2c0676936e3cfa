import { listHooks, listHosts } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { hostLines } from '../../tui/host-table.ts';
import { jobLines, sessionLines } from '../session-and-job-tables.ts';
import { contextLines, hookLines, mcpLines, chatStatusLines } from '../status-tables.ts';
import { printTable, requireIdleChat, type SlashCommand, type SlashContext } from './command.ts';

export const STATUS_COMMANDS: SlashCommand[] = [
  {
    name: 'session',
    description: 'Show usage, cache hits, and the cost by agent',
    run: printUsage,
  },
  { name: 'cost', description: 'The same as /session', run: printUsage },
  {
    name: 'status',
    description: 'Show the version, model, context and cost',
    async run(view) {
      const servers = await (await view.control()).mcpStates();
      printTable(view, chatStatusLines(view.session.id, view.options.cwd ?? process.cwd(), view.latest, servers));
    },
  },
  {
    name: 'context',
    description: 'Show what fills the context window',
    async run(view) {
      const parts = await (await view.control()).contextUse({ agent: view.focus });
      printTable(view, contextLines(parts, view.latest.agent.contextWindow));
    },
  },
  {
    name: 'mcp',
    terminalOnly: true,
    argument: '[reconnect]',
    description: 'Show the MCP servers and their tools',
    async run(view, action) {
      if (action.split(' ')[0] === 'reconnect') await requireIdleChat(view).reload();
      else if (action && action !== 'list')
        throw usageError('/mcp takes only `reconnect`.', 'To sign in, run `myco mcp login NAME` in another terminal.');
      view.print(...mcpLines(await (await view.control()).mcpStates(), view.display.width));
    },
  },
  {
    name: 'hooks',
    terminalOnly: true,
    description: 'Show the hooks',
    run: async (view) => printTable(view, hookLines(await listHooks(view.options))),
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

async function printUsage(view: SlashContext): Promise<void> {
  const control = await view.control();
  printTable(view, sessionLines(view.session.id, view.latest, await control.tree(), await control.spending()));
}
