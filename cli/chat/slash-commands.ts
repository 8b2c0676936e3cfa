import { fallBackTo } from '../../src/internal.ts';
import { columns } from '../tui/columns.ts';
import { oneLine } from '../tui/text.ts';
import { AGENT_COMMANDS } from './commands/agents.ts';
import { APPROVAL_COMMANDS } from './commands/approvals.ts';
import { printTable, type CommandListing, type SlashCommand } from './commands/command.ts';
import { MODEL_COMMANDS } from './commands/model.ts';
import { SESSION_COMMANDS } from './commands/sessions.ts';
import { STATUS_COMMANDS } from './commands/status.ts';
import { WORK_COMMANDS } from './commands/work.ts';
import { paint } from './style.ts';
import type { View } from './view.ts';

const KEY_HELP = [
  ['Enter', 'Send. A message to a busy agent steers it'],
  ['Ctrl-J, Alt-Enter', 'A new line; also Shift-Enter, or \\ and Enter'],
  ['Esc, Ctrl-C', 'Stop the turn. In another agent, Esc goes back'],
  ['Ctrl-T', 'The tree: step into, pause or cancel any agent'],
  ['Ctrl-O', 'Open or fold output, diffs and thinking; or answer a request that waits'],
  ['Ctrl-Y, Ctrl-A', 'Allow a waiting request once, or always'],
  ['@path, @URL', 'Attach a file, an image, a folder or a page'],
  ['!command', 'Run a command, and show the agent its output'],
  ['Ctrl-D', 'Leave'],
];

export const SLASH_COMMANDS: SlashCommand[] = [
  {
    name: 'help',
    terminalOnly: true,
    description: 'Show the commands and the keys',
    async run(view) {
      const commands = [...SLASH_COMMANDS, ...(await messageCommands(view))];
      const rows = [
        ...commands.map((each) => [`/${each.name} ${each.argument ?? ''}`, each.description]),
        [],
        ...KEY_HELP,
      ];
      printTable(view, columns(rows.map(([what = '', does = '']) => [paint('cyan', what), does])));
    },
  },
  ...SESSION_COMMANDS,
  ...STATUS_COMMANDS,
  ...WORK_COMMANDS,
  ...MODEL_COMMANDS,
  ...AGENT_COMMANDS,
  ...APPROVAL_COMMANDS,
  { name: 'quit', terminalOnly: true, description: 'Leave', run: async (view) => view.leave() },
];

/** Only `/name` followed by a space or the end is a command, since a message may start with a path such as /tmp/x. */
export function typedCommand(typed: string): { name: string; argument: string } | undefined {
  const [, name, argument = ''] = /^\/([a-z][\w:-]*)(?:\s+(.*))?$/s.exec(typed) ?? [];
  return name === undefined ? undefined : { name, argument: argument.trim() };
}

/** The commands that are sent as messages, to which the session attaches a skill or the prompt of an MCP server. */
export async function messageCommands({
  sources,
  session,
}: Pick<View, 'sources' | 'session'>): Promise<CommandListing[]> {
  // A session that has stopped cannot be asked.
  const [skills, prompts] = await Promise.all([sources.skills(), session.control.prompts().catch(fallBackTo([]))]);
  return [...skills.map((skill) => ({ ...skill, argument: '' })), ...prompts].map(
    ({ name, argument, description }) => ({
      name: oneLine(name),
      argument: oneLine(argument),
      description: oneLine(description),
    }),
  );
}
