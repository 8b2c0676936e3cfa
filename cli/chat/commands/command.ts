import { usageError } from '../../output.ts';
import { truncate } from '../style.ts';
import type { Display, View } from '../view.ts';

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

export function requireOwnChat(view: View): View {
  if (view.session.kind === 'chat') return view;
  throw usageError('That works only in a chat of your own.', '`myco` starts one.');
}

export function printTable(view: SlashContext, lines: string[]): void {
  view.print(...lines.map((line) => truncate(line, view.display.width)));
}
