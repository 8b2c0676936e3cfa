import { closestName, fallBackTo } from '../../src/internal.ts';
import { columns } from '../tui/columns.ts';
import { oneLine } from '../tui/text.ts';
import { AGENT_COMMANDS } from './commands/agents.ts';
import { APPROVAL_COMMANDS } from './commands/approvals.ts';
import { printTable, type CommandListing, type SlashCommand } from './commands/command.ts';
import { MODEL_COMMANDS } from './commands/model.ts';
import { OTHER_AGENTS_COMMANDS } from './commands/other-agents-commands.ts';
import { PROJECT_COMMANDS } from './commands/project.ts';
import { SESSION_COMMANDS } from './commands/sessions.ts';
import { STATUS_COMMANDS } from './commands/status.ts';
import { TRANSCRIPT_COMMANDS } from './commands/transcript.ts';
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
  ['Up', 'Take back a message that is still unread; or earlier messages'],
  ['Ctrl-R', 'Search earlier messages'],
  ['Ctrl-G', 'Write the message in $VISUAL or $EDITOR'],
  ['Ctrl-V', "Attach the clipboard's image"],
  ['@path, @URL', 'Attach a file, an image, a folder or a page'],
  ['!command', 'Run a command, and show the agent its output'],
  ['Ctrl-D', 'Leave'],
];

/** Other names for commands. */
const ALIASES = new Map(
  Object.entries({
    exit: 'quit',
    usage: 'session',
    stats: 'session',
    reset: 'new',
    continue: 'resume',
    rename: 'title',
    bashes: 'jobs',
    tasks: 'jobs',
  }),
);

/** Names that always mean myco's command. A skill or custom command wins any other name, so a new command of myco breaks none. */
const RESERVED_NAMES = new Set([
  'help',
  'quit',
  'exit',
  'new',
  'resume',
  'sessions',
  'fork',
  'title',
  'session',
  'compact',
  'model',
  'effort',
  'hosts',
  'tree',
  'orchestrate',
  'jobs',
  'interrupt',
  'pause',
  'unpause',
  'cancel',
  'approve',
  'deny',
]);

export const SLASH_COMMANDS: SlashCommand[] = [
  {
    name: 'help',
    terminalOnly: true,
    description: 'Show the commands and the keys',
    async run(view) {
      const commands = withOwnCommands(SLASH_COMMANDS, await messageCommands(view)).filter((each) => !each.isUnlisted);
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
  ...PROJECT_COMMANDS,
  ...TRANSCRIPT_COMMANDS,
  ...OTHER_AGENTS_COMMANDS,
  ...AGENT_COMMANDS,
  ...APPROVAL_COMMANDS,
  { name: 'quit', terminalOnly: true, description: 'Leave', run: async (view) => view.leave() },
];

/** Only `/name` followed by a space or the end is a command, since a message may start with a path such as /tmp/x. */
export function typedCommand(typed: string): { name: string; argument: string } | undefined {
  const [, name, argument = ''] = /^\/([a-z][\w:-]*)(?:\s+(.*))?$/s.exec(typed) ?? [];
  return name === undefined ? undefined : { name, argument: argument.trim() };
}

/** Lists the built-in slash commands with the user's `own`. A user's command replaces a built-in of the same name, unless the name is reserved. */
export function withOwnCommands(builtIn: SlashCommand[], own: CommandListing[]): CommandListing[] {
  const usable = own.filter(({ name }) => !RESERVED_NAMES.has(name));
  return [...builtIn.filter(({ name }) => !usable.some((each) => each.name === name)), ...usable];
}

/** What `/name` is among `builtIn`: one of them, a `message` that the session expands, or undefined if it is unknown. */
export async function commandNamed<Command extends SlashCommand>(
  name: string,
  builtIn: Command[],
  view: Pick<View, 'sources' | 'session' | 'control'>,
): Promise<Command | 'message' | undefined> {
  const command = builtIn.find((known) => known.name === (ALIASES.get(name) ?? name));
  if (command && RESERVED_NAMES.has(name)) return command;
  // `control()` resumes a stopped session, since only a running one knows the prompts of its MCP servers.
  if (!command) await view.control();
  return (await messageCommands(view)).some((own) => own.name === name) ? 'message' : command;
}

/** The command that `name` misspells or begins, if there is one. */
export async function nearestCommand(
  name: string,
  view: Pick<View, 'sources' | 'session'>,
): Promise<string | undefined> {
  const names = [...[...SLASH_COMMANDS, ...(await messageCommands(view))].map((each) => each.name), ...ALIASES.keys()];
  return closestName(name, names) ?? names.find((known) => known.startsWith(name) || name.startsWith(known));
}

/** The commands that are sent as messages, to which the session attaches a skill or the prompt of an MCP server. */
export async function messageCommands({
  sources,
  session,
}: Pick<View, 'sources' | 'session'>): Promise<CommandListing[]> {
  // A session that has stopped cannot be asked.
  const [skills, prompts] = await Promise.all([sources.skills(), session.control.prompts().catch(fallBackTo([]))]);
  const custom = (await sources.customCommands()).filter(({ name }) => !skills.some((skill) => skill.name === name));
  return [...skills.map((skill) => ({ ...skill, argument: '' })), ...custom, ...prompts].map(
    ({ name, argument, description }) => ({
      name: oneLine(name),
      argument: oneLine(argument),
      description: oneLine(description),
    }),
  );
}
