import { forkSession, listSessions, type MycoError } from '../../src/index.ts';
import { EFFORTS, fallBackTo, listHosts } from '../../src/internal.ts';
import { usageError } from '../output.ts';
import { columns } from '../tui/columns.ts';
import { hostLines } from '../tui/host-table.ts';
import { localTime, sessionTable } from '../tui/session-table.ts';
import { oneLine } from '../tui/text.ts';
import { jobLines, sessionLines } from './session-and-job-tables.ts';
import { truncate, wrapWithBullet, paint } from './style.ts';
import type { Choice, Display, View } from './view.ts';

const MAX_SESSIONS = 20;

/** What a command may use if it is to work in an editor too. */
export interface SlashContext extends Pick<
  View,
  'session' | 'sources' | 'options' | 'focus' | 'latest' | 'control' | 'beginTurn' | 'print' | 'printError'
> {
  display: Pick<Display, 'width' | 'choose'>;
}

export interface CommandListing {
  name: string;
  argument?: string;
  description: string;
}

/** A command is `terminalOnly` if it needs the screen, or does what an editor has controls of its own for. */
export type SlashCommand = CommandListing &
  (
    | { terminalOnly: true; run(view: View, argument: string): Promise<unknown> }
    | { terminalOnly?: undefined; run(view: SlashContext, argument: string): Promise<unknown> }
  );

const KEY_HELP = [
  ['Enter', 'Send. A message to a busy agent steers it'],
  ['Ctrl-J, Alt-Enter', 'A new line; also Shift-Enter, or \\ and Enter'],
  ['Esc, Ctrl-C', 'Stop the turn. In another agent, Esc goes back'],
  ['Ctrl-T', 'The tree: step into, pause or cancel any agent'],
  ['Ctrl-O', 'Answer a request for approval'],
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
  {
    name: 'new',
    terminalOnly: true,
    description: 'Start a new session',
    run: (view) => requireOwnChat(view).switchTo(undefined),
  },
  {
    name: 'resume',
    terminalOnly: true,
    argument: '[ID]',
    description: 'Go on with an earlier session',
    async run(view, id) {
      const sessions = await listSessions(requireOwnChat(view).options);
      const earlier = sessions.filter(({ kind, status }) => kind === 'conversation' && status !== 'live');
      if (!id && earlier.length === 0) return view.print('This project has no earlier conversation.');
      const choices = earlier.map((each) => ({
        value: each.id,
        label: oneLine(each.title, 60),
        description: `${localTime(each.startedAt)}  ${each.id}`,
      }));
      const chosen = id || (await view.display.choose('Resume which session?', choices));
      if (chosen) await view.switchTo(chosen);
    },
  },
  {
    name: 'sessions',
    terminalOnly: true,
    description: "List this project's sessions",
    run: async (view) =>
      printTable(view, sessionTable((await listSessions(view.options)).slice(0, MAX_SESSIONS), false)),
  },
  {
    name: 'fork',
    terminalOnly: true,
    description: 'Go on in a copy of this session',
    async run(view) {
      const { cwd, env } = requireOwnChat(view).options;
      if (!view.latest.meta.title) throw usageError('There is nothing to fork yet.', 'Say something first.');
      await view.switchTo((await forkSession({ cwd, env, session: view.session.id })).session);
    },
  },
  {
    name: 'title',
    argument: '[TEXT]',
    description: 'Show or set the title',
    async run(view, title) {
      if (title) await (await view.control()).retitle({ title });
      view.print(`Title: ${oneLine(title || view.latest.meta.title || '(none yet)')}`);
    },
  },
  {
    name: 'session',
    description: 'Show usage, cache hits, and the cost by agent',
    run: async (view) =>
      printTable(view, sessionLines(view.session.id, view.latest, await (await view.control()).tree())),
  },
  {
    name: 'compact',
    argument: '[FOCUS]',
    description: 'Summarise the conversation, to make room',
    async run(view, focus) {
      if (view.latest.agent.isAtWork) view.print(paint('dim', 'It will compact before its next model call.'));
      view.beginTurn();
      // Not awaited, so that the user can keep typing during the compaction.
      (await view.control())
        .compact({ agent: view.focus, focus: focus || undefined })
        .catch((error: MycoError) => error.code === 'Cancelled' || view.printError(error));
    },
  },
  {
    name: 'model',
    argument: '[PROVIDER/ID]',
    description: 'Change the model',
    async run(view, name) {
      const model = name || (await view.display.choose('Which model?', view.sources.models.map(toChoice)));
      if (!model) return;
      await (await view.control()).retune({ model });
      view.print(`The root's model is now ${oneLine(model)}.`);
    },
  },
  {
    name: 'effort',
    argument: '[LEVEL]',
    description: 'Change how hard the model thinks',
    async run(view, level) {
      const wanted = level || (await view.display.choose('How hard should it think?', EFFORTS.map(toChoice)));
      if (!wanted) return;
      const effort = EFFORTS.find((known) => known === wanted);
      if (!effort) throw usageError(`There is no effort "${wanted}".`, `Choose one of ${EFFORTS.join(', ')}.`);
      await (await view.control()).retune({ effort });
      view.print(`The root's effort is now ${effort}.`);
    },
  },
  {
    name: 'hosts',
    description: 'Show the hosts',
    run: async (view) => view.print(...hostLines(await listHosts({ ...view.options, session: view.session.id }))),
  },
  {
    name: 'tree',
    terminalOnly: true,
    argument: '[AGENT]',
    description: 'Show the agents, or step into one',
    run: (view, agent) => (agent ? view.stepInto(agent) : view.display.showTree()),
  },
  {
    name: 'orchestrate',
    argument: 'PLAN',
    description: 'Run a plan in the background',
    async run(view, plan) {
      if (!plan) throw usageError('No plan is named.', 'Write `/orchestrate plan.md`.');
      const control = await view.control();
      const started = await control.orchestrate({ plan: plan.replace(/^@/, '').replace(/^"(.*)"$/, '$1') });
      view.print(...wrapWithBullet(paint('green', '●'), oneLine(started), view.display.width));
    },
  },
  {
    name: 'jobs',
    description: 'Show the background jobs and shells',
    run: async (view) => printTable(view, jobLines(view.latest)),
  },
  {
    name: 'interrupt',
    terminalOnly: true,
    argument: '[TEXT]',
    description: "Interrupt this agent's model or tool call",
    async run(view, text) {
      const [control, agent] = [await view.control(), view.focus];
      await (text ? control.steer({ agent, text, interrupt: true }) : control.interrupt({ agent }));
    },
  },
  ...(['pause', 'unpause'] as const).map((name): SlashCommand => ({
    name,
    terminalOnly: true,
    argument: '[AGENT]',
    description: name === 'pause' ? 'Pause an agent and its subtree' : 'Unpause an agent and its subtree',
    async run(view, agent) {
      const path = await (await view.control()).pause({ agent: agent || view.focus, paused: name === 'pause' });
      view.print(`${path} is ${name}d.`);
    },
  })),
  {
    name: 'cancel',
    terminalOnly: true,
    argument: '[AGENT]',
    description: 'Stop an agent and all below it',
    run: (view, agent) => cancelSubtree(view, agent || view.focus),
  },
  {
    name: 'approve',
    terminalOnly: true,
    argument: '[ID|all]',
    description: 'Allow a call that is waiting',
    run: (view, id) => answerApproval(view, true, id),
  },
  {
    name: 'deny',
    terminalOnly: true,
    argument: '[ID] [REASON]',
    description: 'Refuse a call that is waiting',
    run(view, words) {
      const [, first = '', rest] = /^(\S*)\s*(.*)$/s.exec(words) ?? [];
      const isId = /^(\d+|all)$/.test(first) || view.latest.approvals.some(({ id }) => id === first);
      return answerApproval(view, false, isId ? first : '', (isId ? rest : words) || undefined);
    },
  },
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

/** Cancels an agent and its subtree. A chat's root is only interrupted, and its children cancelled, so the chat stays open. */
export async function cancelSubtree(view: SlashContext, agent: string): Promise<void> {
  const control = await view.control();
  if (agent !== '/' || !view.latest.isChat) return view.print(`${await control.cancel({ agent })} is cancelled.`);
  await control.interrupt({ agent });
  const children = (await control.tree()).agents.filter(({ parent }) => parent === '/');
  await Promise.all(children.map(({ path }) => control.cancel({ agent: path }).catch(fallBackTo(undefined))));
}

/** Approves or denies a request. The id may be left out only while exactly one request is waiting. */
async function answerApproval(view: View, allowed: boolean, id: string, reason?: string): Promise<void> {
  const ids = view.latest.approvals.map((approval) => approval.id);
  if (!id && ids.length === 0) throw usageError('No request is waiting.', 'One is shown when it comes.');
  if (!id && ids.length > 1) throw usageError(`Requests ${ids.join(', ')} are waiting.`, 'Name one, or write `all`.');
  const control = await view.control();
  for (const each of id && id !== 'all' ? [id] : ids) await control.answer({ id: each, allowed, reason });
}

function requireOwnChat(view: View): View {
  if (view.session.kind === 'chat') return view;
  throw usageError('That works only in a chat of your own.', '`myco` starts one.');
}

function printTable(view: SlashContext, lines: string[]): void {
  view.print(...lines.map((line) => truncate(line, view.display.width)));
}

function toChoice(value: string): Choice {
  return { value, label: oneLine(value) };
}
