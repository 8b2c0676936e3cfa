/* The pieces that every kind of update to an editor is made of. */
import type * as acp from '@agentclientprotocol/sdk';
import { printable } from '../tui/text.ts';

export type SendUpdate = (update: acp.SessionUpdate) => void;

/** Puts text in a code block, since an editor renders Markdown. The fence is longer than any run of backticks in the text. */
export function asCodeBlock(text: string): string {
  const shown = printable(text).trimEnd();
  const longest = (shown.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${shown}\n${fence}`;
}

export function verbatimContent(text: string): acp.ToolCallContent {
  return { type: 'content', content: { type: 'text', text: asCodeBlock(text) } };
}
