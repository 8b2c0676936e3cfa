import { fstatSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import type { Command } from 'commander';
import { MycoError, startPrompt } from '../../src/index.ts';
import { withAgentFlags, type AgentFlags } from '../flags.ts';
import { follow } from '../follow.ts';
import { printAside } from '../output.ts';

/** A caller may leave stdin open and never write to it. */
const SILENT_STDIN_MS = 3000;

export function addPrompt(program: Command): void {
  withAgentFlags(program.argument('[prompt...]', 'with -p: what to do. Piped input is added to it'))
    .option('-p, --print', 'run one prompt to its end, and print only the answer')
    .action(async (words: string[], { print: headless, json = false, ...flags }: AgentFlags & { print?: boolean }) => {
      if (!headless) return refuseChat(program, words);
      const prompt = [words.join(' '), await pipedInput(words.length > 0)].filter((part) => part.trim()).join('\n\n');
      await follow((hooks) => startPrompt({ prompt, ...flags, ...hooks }), json);
    });
}

function refuseChat(program: Command, [first]: string[]): void {
  if (first === undefined) return program.outputHelp();
  const commands = program.commands.map((command) => command.name()).join(', ');
  const hint = `The commands are ${commands}. To run a prompt, use \`myco -p PROMPT\`.`;
  throw new MycoError('UsageInvalid', `There is no command "${first}".`, { hint });
}

async function pipedInput(hasPrompt: boolean): Promise<string> {
  if (process.stdin.isTTY) return '';
  // A shell's pipe always ends, however slow its writer. It is programs that hand down a socket and forget it.
  if (hasPrompt && fstatSync(0).isSocket() && (await staysSilent())) {
    printAside('Nothing came on stdin, so going on without it. `< /dev/null` skips this wait.');
    process.stdin.destroy();
    return '';
  }
  return text(process.stdin);
}

function staysSilent(): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, SILENT_STDIN_MS, true);
    process.stdin.once('readable', () => {
      clearTimeout(timer);
      resolve(false);
    });
  });
}
