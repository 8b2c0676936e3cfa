import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { usageError } from '../output.ts';
import { writeScratchFile } from './scratch-file.ts';

/** Opens `text` in the user's own editor, which gets the terminal, and resolves with what they saved. */
export async function editExternally(text: string): Promise<string> {
  const editor = process.env.VISUAL || process.env.EDITOR || 'vi';
  const file = writeScratchFile('message', 'md', text);
  // The variable is a piece of a command line, such as `code --wait`, as it is for git.
  // The trap keeps the shell waiting for an editor that outlives Ctrl-C, as `ed` and Emacs do.
  const child = spawn('/bin/sh', ['-c', `trap : INT; ${editor} "$1"`, 'sh', file], { stdio: 'inherit' });
  await ignoringInterrupts(once(child, 'exit'));
  if (child.exitCode !== 0)
    throw usageError(`\`${editor}\` failed, so the message is as it was.`, '$VISUAL or $EDITOR names your editor.');
  return (await readFile(file, 'utf8')).trimEnd();
}

/** The terminal sends Ctrl-C to myco as well as to the editor, for which it is meant. */
async function ignoringInterrupts(editing: Promise<unknown>): Promise<void> {
  const listeners = process.listeners('SIGINT');
  process.on('SIGINT', ignore);
  for (const listener of listeners) process.off('SIGINT', listener);
  try {
    await editing;
  } finally {
    for (const listener of listeners) process.on('SIGINT', listener);
    process.off('SIGINT', ignore);
  }
}

function ignore(): void {}
