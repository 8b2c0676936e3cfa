/* Commands that take the conversation out of the terminal. */
import { findSession, type SessionEvent } from '../../../src/index.ts';
import { textOf } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';
import { oneLine, printable } from '../../tui/text.ts';
import { copySequence, copyWithProgram } from '../clipboard.ts';
import type { View } from '../view.ts';
import { printNote, type SlashCommand } from './command.ts';
import { createFile, createNumberedFile } from './new-files.ts';

export const TRANSCRIPT_COMMANDS: SlashCommand[] = [
  {
    name: 'copy',
    terminalOnly: true,
    description: 'Copy the last answer, as Markdown',
    async run(view) {
      let answer = '';
      for await (const event of await eventsInView(view)) answer = answerIn(event) || answer;
      if (!answer) throw usageError('There is no answer to copy yet.', 'Say something first.');
      if (await copyWithProgram(answer)) return printNote(view, 'Copied the last answer.');
      if (!view.display.sendSequence)
        throw usageError('Nothing here can reach the clipboard.', '/export writes a file.');
      view.display.sendSequence(copySequence(answer));
      printNote(view, 'Asked the terminal to copy the last answer. If it does not, /export writes a file.');
    },
  },
  {
    name: 'export',
    terminalOnly: true,
    argument: '[FILE]',
    description: 'Write the conversation to a new Markdown file',
    async run(view, name) {
      const blocks = [`# ${oneLine(view.latest.meta.title) || view.session.id}`];
      for await (const event of await eventsInView(view)) blocks.push(...markdownOf(event));
      if (blocks.length === 1) throw usageError('There is nothing to export yet.', 'Say something first.');
      const markdown = `${printable(blocks.join('\n\n'))}\n`;
      const file = name
        ? createFile(view.options, name, markdown)
        : createNumberedFile(view.options, `myco-${view.session.id}`, markdown);
      printNote(view, `Wrote ${file}.`);
    },
  },
];

/** Every event of the agent in view, also from before a compaction. */
async function eventsInView({ options: { cwd, env }, session, focus }: View): Promise<AsyncIterable<SessionEvent>> {
  return (await findSession({ cwd, env, session: session.id })).log(focus);
}

function answerIn(event: SessionEvent): string {
  if (event.type === 'agent.ended' && event.outcome.status === 'done' && event.outcome.reported)
    return printable(event.outcome.summary).trim();
  if (event.type !== 'reply') return '';
  return printable(event.parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n')).trim();
}

function markdownOf(event: SessionEvent): string[] {
  if (event.type === 'tool.intent') return [fenced(event.action)];
  if (event.type === 'tool.result')
    return [`<details><summary>Output</summary>\n\n${fenced(textOf(event.content))}\n\n</details>`];
  if (event.type !== 'prompt') return answerIn(event) ? ['## Agent', answerIn(event)] : [];
  return event.content.flatMap((part, index) => {
    const from = event.sources?.[index]?.from ?? 'myco';
    if (part.type !== 'text' || from === 'myco') return [];
    if (part.attachment) return [`Attached: ${part.attachment}`];
    return [from === 'user' ? '## You' : `## From ${from}`, withoutEnvelope(part.text)];
  });
}

function withoutEnvelope(mail: string): string {
  return mail.startsWith('<mail ') && mail.endsWith('\n</mail>') ? mail.split('\n').slice(1, -1).join('\n') : mail;
}

/** A block of code, whose fence is longer than any run of backticks in it. */
function fenced(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = '`'.repeat(longest + 1);
  return `${fence}\n${text.trimEnd()}\n${fence}`;
}
