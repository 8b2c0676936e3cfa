/* Creates the files that commands write. None is ever overwritten. */
import { lstatSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { fromHome, isExpected, type ChatOptions } from '../../../src/internal.ts';
import { usageError } from '../../output.ts';

/** Creates the file that the user has named, and returns that name without its `@` or quotes. */
export function createFile(options: ChatOptions, typed: string, content: string): string {
  const name = typed.replace(/^@/, '').replace(/^(["'])(.*)\1$/, '$2');
  try {
    if (isTaken(options, name))
      throw usageError(`${name} already exists, and is never overwritten.`, 'Name a new file.');
    writeFileSync(pathOf(options, name), content, { flag: 'wx' });
    return name;
  } catch (error) {
    if (!isExpected(error) || !(error instanceof Error && 'syscall' in error)) throw error;
    throw usageError(`${name} cannot be written: ${error.message}`, 'Name a file in a folder that exists.');
  }
}

export function createNumberedFile(options: ChatOptions, stem: string, content: string): string {
  return createFile(options, freeMarkdownName(options, stem), content);
}

/** `STEM.md`, or if that is taken `STEM-2.md`, and so on. */
export function freeMarkdownName(options: ChatOptions, stem: string): string {
  let name = `${stem}.md`;
  for (let count = 2; isTaken(options, name); count++) name = `${stem}-${count}.md`;
  return name;
}

export function pathOf({ cwd = process.cwd() }: ChatOptions, name: string): string {
  return resolve(cwd, fromHome(name, homedir()));
}

function isTaken(options: ChatOptions, name: string): boolean {
  return lstatSync(pathOf(options, name), { throwIfNoEntry: false }) !== undefined;
}
