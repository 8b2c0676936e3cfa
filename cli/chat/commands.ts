import { forkSession, listSessions, MycoError } from '../../src/index.ts';
import { EFFORTS, fallBackTo, listHosts } from '../../src/internal.ts';
import { columns } from '../tui/columns.ts';
import { hostLines } from '../tui/host-table.ts';
import { localTime, sessionTable } from '../tui/session-table.ts';
import { oneLine } from '../tui/text.ts';
import { jobLines, sessionLines } from './reports.ts';
import { fit, hanging, paint } from './style.ts';
import type { View } from './view.ts';

const MOST_SESSIONS = 20;

export interface SlashCommand {
  name: string;
  argument?: string;
  description: string;
  run(view: View, argument: string): Promise<unknown>;
}

const KEYS = [
  ['Enter', 'Send. While the agent works, that steers it'],
  ['Ctrl-J, Alt-Enter', 'A new line; also Shift-Enter, or \\ and Enter'],
  ['Esc, Ctrl-C', 'Stop the turn. In another agent, Esc goes back'],
  ['Ctrl-T', 'The tree: step into, pause or cancel any agent'],
  ['Ctrl-O', 'Answer a request for approval'],
  ['@path, @URL', 'Attach a file, an image, a folder or a page'],
  ['!command', 'Run it yourself, and show the agent'],
  ['Ctrl-D', 'Leave'],
];

export const COMMANDS: SlashCommand[] = [
  {
    name: 'help',
    description: 'Show the commands and the keys',
    async run(view) {
      const commands = COMMANDS.map(({ name, argument = '', description }) => [`/${name} ${argument}`, description]);
      const skills = (await view.composer.skills()).map(({ name, description }) => [
        oneLine(`/${name}`),
        oneLine(description),
      ]);
      table(
        view,
        columns([...commands, ...skills, [], ...KEYS].map(([what = '', does = '']) => [paint('cyan', what), does])),
      );
    },
  },
  { name: 'new', description: 'Start a new session', run: (view) => own(view).switchTo(undefined) },
  {
    name: 'resume',
    argument: '[ID]',
    description: 'Go on with an earlier session',
    async run(view, id) {
      const earlier = (await listSessions(own(view).options)).filter(
        ({ kind, status }) => kind === 'conversation' && status !== 'live',
      );
      if (!id && earlier.length === 0) return view.say('This project has no earlier conversation.');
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
    description: "List this project's sessions",
    run: async (view) => table(view, sessionTable((await listSessions(view.options)).slice(0, MOST_SESSIONS), false)),
  },
  {
    name: 'fork',
    description: 'Go on in a copy of this session',
    async run(view) {
      const { cwd, env } = own(view).options;
      if (!view.glance.meta.title) throw usage('There is nothing to fork yet.', 'Say something first.');
      await view.switchTo((await forkSession({ cwd, env, session: view.tether.id })).session);
    },
  },
  {
    name: 'title',
    argument: '[TEXT]',
    description: 'Show or set the title',
    async run(view, title) {
      if (title) await (await view.control()).retitle({ title });
      view.say(`Title: ${oneLine(title || view.glance.meta.title || '(none yet)')}`);
    },
  },
  {
    name: 'session',
    description: 'Show usage, cache hits, and the cost by agent',
    run: async (view) => table(view, sessionLines(view.tether.id, view.glance, await (await view.control()).tree())),
  },
  {
    name: 'compact',
    argument: '[FOCUS]',
    description: 'Summarise the conversation, to make room',
    async run(view, focus) {
      if (view.glance.agent.isAtWork) view.say(paint('dim', 'It will compact before its next model call.'));
      view.beginTurn();
      // The editor stays free meanwhile.
      (await view.control())
        .compact({ agent: view.focus, focus: focus || undefined })
        .catch((error: MycoError) => error.code === 'Cancelled' || view.complain(error));
    },
  },
  {
    name: 'model',
    argument: '[PROVIDER/ID]',
    description: 'Change the model',
    async run(view, name) {
      const model = name || (await view.display.choose('Which model?', view.composer.models.map(plainChoice)));
      if (!model) return;
      await (await view.control()).retune({ model });
      view.say(`The root's model is now ${oneLine(model)}.`);
    },
  },
  {
    name: 'effort',
    argument: '[LEVEL]',
    description: 'Change how hard it thinks',
    async run(view, level) {
      const wanted = level || (await view.display.choose('How hard should it think?', EFFORTS.map(plainChoice)));
      if (!wanted) return;
      const effort = EFFORTS.find((known) => known === wanted);
      if (!effort) throw usage(`There is no effort "${wanted}".`, `Choose one of ${EFFORTS.join(', ')}.`);
      await (await view.control()).retune({ effort });
      view.say(`The root's effort is now ${effort}.`);
    },
  },
  {
    name: 'hosts',
    description: 'Show the hosts',
    run: async (view) => view.say(...hostLines(await listHosts({ ...view.options, session: view.tether.id }))),
  },
  {
    name: 'tree',
    argument: '[AGENT]',
    description: 'Show the agents, or step into one',
    run: (view, agent) => (agent ? view.stepInto(agent) : view.display.showTree()),
  },
  {
    name: 'orchestrate',
    argument: 'PLAN',
    description: 'Run a plan in the background',
    async run(view, plan) {
      if (!plan) throw usage('No plan is named.', 'Write `/orchestrate plan.md`.');
      const started = await (
        await view.control()
      ).orchestrate({ plan: plan.replace(/^@/, '').replace(/^"(.*)"$/, '$1') });
      view.say(...hanging(paint('green', '●'), oneLine(started), view.display.width));
    },
  },
  {
    name: 'jobs',
    description: 'Show the background jobs and shells',
    run: async (view) => table(view, jobLines(view.glance)),
  },
  {
    name: 'interrupt',
    argument: '[TEXT]',
    description: 'Cut into what this agent is doing',
    async run(view, text) {
      const [control, agent] = [await view.control(), view.focus];
      await (text ? control.steer({ agent, text, interrupt: true }) : control.interrupt({ agent }));
    },
  },
  ...(['pause', 'unpause'] as const).map((name): SlashCommand => ({
    name,
    argument: '[AGENT]',
    description: name === 'pause' ? 'Hold an agent and all below it' : 'Let them go on',
    run: async (view, agent) =>
      view.say(
        `${await (await view.control()).pause({ agent: agent || view.focus, paused: name === 'pause' })} is ${name}d.`,
      ),
  })),
  {
    name: 'cancel',
    argument: '[AGENT]',
    description: 'Stop an agent and all below it',
    run: (view, agent) => cancel(view, agent || view.focus),
  },
  {
    name: 'approve',
    argument: '[ID|all]',
    description: 'Allow a call that is waiting',
    run: (view, id) => answer(view, true, id),
  },
  {
    name: 'deny',
    argument: '[ID] [REASON]',
    description: 'Refuse one',
    run(view, words) {
      const [, first = '', rest] = /^(\S*)\s*(.*)$/s.exec(words) ?? [];
      const isId = /^(\d+|all)$/.test(first) || view.glance.approvals.some(({ id }) => id === first);
      return answer(view, false, isId ? first : '', (isId ? rest : words) || undefined);
    },
  },
  { name: 'quit', description: 'Leave', run: async (view) => view.leave() },
];

/** To cancel the root of a chat is to stop all its work, and not the chat. */
export async function cancel(view: View, agent: string): Promise<void> {
  const control = await view.control();
  if (agent !== '/' || !view.glance.isChat) return view.say(`${await control.cancel({ agent })} is cancelled.`);
  await control.interrupt({ agent });
  const children = (await control.tree()).agents.filter(({ parent }) => parent === '/');
  await Promise.all(children.map(({ path }) => control.cancel({ agent: path }).catch(fallBackTo(undefined))));
}

/** With no id, it is only clear what is meant while one request waits. */
async function answer(view: View, allowed: boolean, id: string, reason?: string): Promise<void> {
  const ids = view.glance.approvals.map((approval) => approval.id);
  if (!id && ids.length !== 1)
    throw ids.length === 0
      ? usage('No request is waiting.', 'One is shown when it comes.')
      : usage(`Requests ${ids.join(', ')} are waiting.`, 'Name one, or write `all`.');
  const control = await view.control();
  for (const each of id && id !== 'all' ? [id] : ids) await control.answer({ id: each, allowed, reason });
}

function own(view: View): View {
  if (view.tether.kind === 'chat') return view;
  throw usage('That works only in a chat of your own.', '`myco` starts one.');
}

function table(view: View, lines: string[]): void {
  view.say(...lines.map((line) => fit(line, view.display.width)));
}

function plainChoice(value: string): { value: string; label: string } {
  return { value, label: oneLine(value) };
}

function usage(message: string, hint: string): MycoError {
  return new MycoError('UsageInvalid', message, { hint });
}
