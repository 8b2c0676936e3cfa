import { usageError } from '../../output.ts';
import { oneLine, type Style } from '../../tui/text.ts';
import { paint, truncate, wrapWithBullet } from '../style.ts';
import type { Display, View } from '../view.ts';

/** The part of `View` that a slash command may use if it is to work in an editor (`myco acp`) too. */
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
  /** Left out of `/help`, and completed only when typed whole. */
  isUnlisted?: true;
}

/** A command is `terminalOnly` if it needs the terminal's screen, or if editors have their own controls for what it does. */
export type SlashCommand = CommandListing &
  (
    | { terminalOnly: true; run(view: View, argument: string): Promise<unknown> }
    | { terminalOnly?: undefined; run(view: SlashContext, argument: string): Promise<unknown> }
  );

export function requireOwnChat(view: View): View {
  if (view.session.kind === 'chat') return view;
  throw usageError('That works only in a chat of your own.', '`myco` starts one.');
}

export function printTable(view: SlashContext, lines: string[]): void {
  view.print(...lines.map((line) => truncate(line, view.display.width)));
}

/** Throws unless the chat is this process's own and is idle, as it must be for a command that closes and reopens the session. */
export function requireIdleChat(view: View): View {
  const { agent, othersAtWork, jobs } = requireOwnChat(view).latest;
  if (!agent.isAtWork && othersAtWork === 0 && jobs.length === 0) return view;
  throw usageError('That reloads the chat, and work is under way.', 'Wait for it, or stop it. /jobs shows the jobs.');
}

export function printNote(view: SlashContext, words: string, style: Style = 'cyan'): void {
  view.print(...wrapWithBullet(paint(style, '●'), oneLine(words), view.display.width));
}
