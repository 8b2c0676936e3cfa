import { forkSession, listSessions } from '../../../src/index.ts';
import { sessionsByLastUse } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { localTime, sessionTable } from '../../tui/session-table.ts';
import { oneLine } from '../../tui/text.ts';
import { printTable, requireOwnChat, type SlashCommand } from './command.ts';

const MAX_SESSIONS = 20;

export const SESSION_COMMANDS: SlashCommand[] = [
  {
    name: 'new',
    terminalOnly: true,
    description: 'Start a new session',
    run: (view) => requireOwnChat(view).switchTo(undefined),
  },
  {
    name: 'clear',
    terminalOnly: true,
    description: 'The same as /new. /resume brings this session back',
    run: (view) => requireOwnChat(view).switchTo(undefined),
  },
  {
    name: 'resume',
    terminalOnly: true,
    argument: '[ID]',
    description: 'Go on with an earlier session',
    async run(view, id) {
      const sessions = await sessionsByLastUse(requireOwnChat(view).options);
      const earlier = sessions.filter(({ kind, status }) => kind === 'conversation' && status !== 'live');
      if (!id && earlier.length === 0) return view.print('This project has no earlier conversation.');
      const choices = earlier.map((each) => ({
        value: each.id,
        label: oneLine(each.title, 60),
        description: `${localTime(each.usedAt)}  ${each.id}`,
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
];
