import type { Command } from 'commander';
import { findSession, resumeSession, type ResumeOptions } from '../../src/index.ts';
import { openChatInputSources, sessionsByLastUse } from '../../src/internal.ts';
import { dropBudgetOption, withSessionId, positiveInteger, withAgentFlags, type AgentFlags } from '../flags.ts';
import { showRun } from '../show-run.ts';
import { hasTerminal } from '../tui/text.ts';

export type ResumeFlags = AgentFlags & Pick<ResumeOptions, 'session' | 'prompt' | 'jobs' | 'dropBudget'>;

export function addResume(program: Command): void {
  withResumeFlags(program.command('resume'))
    .description('go on with a chat, or with a run that was stopped, paused or killed')
    .action((id: string | undefined, flags: ResumeFlags) =>
      resumeLastUsed(withSessionId(id, { ...program.opts(), ...flags })),
    );
}

export function withResumeFlags(command: Command): Command {
  return withAgentFlags(
    command
      .argument('[id]', 'an id or the start of one (default: the session last used in this project)')
      .option('--session <id>', 'the same as [id]')
      .option('-p, --prompt <text>', 'a message for the root, or for the unfinished workers of a plan')
      .option('-j, --jobs <n>', 'how many agents work at once', positiveInteger)
      .addOption(dropBudgetOption()),
  );
}

async function resumeLastUsed(flags: ResumeFlags): Promise<void> {
  const sessions = flags.session === undefined ? await sessionsByLastUse({}) : [];
  // A live session stays the default, as for every command. Resuming it then fails with an error that says how to reach it.
  const lastUsed = sessions.some(({ status }) => status === 'live') ? undefined : sessions[0];
  await resume({ ...flags, session: flags.session ?? lastUsed?.id });
}

export async function resume({ json = false, ...options }: ResumeFlags): Promise<void> {
  const isInteractive = !json && options.prompt === undefined && hasTerminal();
  const { id, kind } = isInteractive ? await (await findSession(options)).summary() : {};
  if (kind === 'conversation') return (await import('../chat/open-screen.ts')).runChat({ ...options, session: id });
  const attach = options.prompt?.includes('@') ? (await openChatInputSources()).mentionsIn(options.prompt) : [];
  await showRun((hooks) => resumeSession({ ...options, attach, ...hooks }), json, kind === 'plan' ? {} : undefined);
}
