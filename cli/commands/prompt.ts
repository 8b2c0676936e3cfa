/* `myco` with no subcommand: opens a chat, or with `-p` runs one prompt. */
import { fstatSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { resumeSession, startPrompt } from '../../src/index.ts';
import { openChatInputSources } from '../../src/internal.ts';
import { continuedSession, type ContinueFlags } from '../continued-session.ts';
import { withModel } from '../first-run/with-model.ts';
import { withAgentFlags, type AgentFlags } from '../flags.ts';
import { showRun } from '../show-run.ts';
import { printStderr, usageError } from '../output.ts';
import { hasTerminal } from '../tui/text.ts';

/** How long to wait for piped input, since a caller may leave stdin open and never write to it. */
const SILENT_STDIN_MS = 3000;

type Flags = AgentFlags & ContinueFlags & { print?: boolean; attach?: string[] };

export function addPrompt(program: Command): void {
  withAgentFlags(program.argument('[prompt...]', 'the first message of the chat; with -p, piped input is added to it'))
    .option('-p, --print', 'run one prompt to its end, and print only the answer')
    .option('-c, --continue', "go on with this project's conversation that was used last")
    .option('-r, --resume [id]', 'go on with that conversation, or pick one from a list')
    .option(
      '--attach <path-or-url>',
      'send a file, an image, a folder or a page with the prompt; may be repeated',
      (name, earlier?: string[]) => [...(earlier ?? []), name],
    )
    .action(async (words: string[], given: Flags) => {
      const { print: headless, json = false, attach = [], continue: continues, resume, ...flags } = given;
      const typed = words.join(' ');
      if (resume === true && (headless || typed || attach.length > 0))
        throw usageError('With a prompt, --resume needs an id.', '`myco sessions` lists them, and -c takes the last.');
      const session = await continuedSession({ continue: continues, resume }, !headless);
      if (flags.model?.includes('/') === false && !flags.agent)
        flags.model = (await openChatInputSources()).models.meantBy(flags.model);
      if (!headless) {
        if (!hasTerminal() && words.length === 0 && !session && !resume) return program.outputHelp();
        if (!hasTerminal() || json)
          throw usageError('A chat needs a terminal, and prints no JSON.', 'To run a prompt, use `myco -p PROMPT`.');
        // Fail now on a path that does not exist: as an `@path` in the message, it would be taken for plain text.
        if (attach.length > 0) await (await openChatInputSources()).attach(attach);
        const mentions = attach.map((name) => (/\s/.test(name) ? `@"${name}"` : `@${name}`));
        const firstMessage = resume === true ? '/resume' : [typed, ...mentions].join(' ').trim();
        const { runChat } = await import('../chat/open-screen.ts');
        if (session) return runChat({ ...flags, session }, firstMessage);
        return withModel({ mayAsk: true, chat: { flags, firstMessage } }, (chosen) =>
          runChat({ ...flags, ...chosen }, firstMessage),
        );
      }
      const prompt = [typed, await pipedInput(words.length > 0)].filter((part) => part.trim()).join('\n\n');
      // Look for `@path` only in the typed prompt. Piped input is data.
      const mentioned = typed.includes('@') ? (await openChatInputSources()).mentionsIn(typed) : [];
      const options = { prompt, attach: [...attach, ...mentioned], session, ...flags };
      await showRun((hooks) => (session ? resumeSession : startPrompt)({ ...options, ...hooks }), json);
    });
}

async function pipedInput(hasPrompt: boolean): Promise<string> {
  if (process.stdin.isTTY) return '';
  // Wait without limit for a shell's pipe, which always ends. A socket may come from a parent program that never closes it.
  if (hasPrompt && fstatSync(0).isSocket() && (await isStdinSilent())) {
    printStderr('Nothing came on stdin, so going on without it. `< /dev/null` skips this wait.');
    process.stdin.destroy();
    return '';
  }
  return text(process.stdin);
}

function isStdinSilent(): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, SILENT_STDIN_MS, true);
    process.stdin.once('readable', () => {
      clearTimeout(timer);
      resolve(false);
    });
  });
}
