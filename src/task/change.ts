/* Reads what a task's work changes from git, once, for all the checks that judge it. */

import { randomUUID } from 'node:crypto';
import type { Git } from '../git/git.ts';
import { diffCommits, type ChangedEntry, type TreeEntry } from '../git/tree-diff.ts';
import { dependencyFolderOf } from '../workspace/setup/manifests.ts';

/** A larger file is judged by its name and size alone. So is every file that no longer fits in `MOST_TEXT_BYTES`. */
const LARGEST_TEXT_BYTES = 1024 * 1024;
const MOST_TEXT_BYTES = 16 * 1024 * 1024;

/** One side of a changed file, with its content. */
export interface FileVersion extends TreeEntry {
  bytes: number;
  /** Undefined if the file is binary, too large, or in a folder of installed packages. */
  text: string | undefined;
}

export interface ChangedFile extends ChangedEntry {
  before: FileVersion | undefined;
  after: FileVersion | undefined;
}

/** The files that differ between two commits. */
export async function readChange(git: Git, from: string, to: string): Promise<ChangedFile[]> {
  const unread = (entry?: TreeEntry): FileVersion | undefined => entry && { ...entry, bytes: 0, text: undefined };
  const diff = await diffCommits(git, from, to);
  const change = diff.map(({ path, before, after }) => ({ path, before: unread(before), after: unread(after) }));
  const versions = change.flatMap(({ before, after }) => [before, after].filter((side) => side !== undefined));
  if (versions.length === 0) return change;
  await readSizes(git, versions);
  await readTexts(git, withinLimits(versions));
  return change;
}

async function readSizes(git: Git, versions: FileVersion[]): Promise<void> {
  const sizes = (await git.run(['cat-file', '--batch-check=%(objectsize)'], idsAsInput(versions))).split('\n');
  // A submodule's commit is not in this repository, so git prints no size for it, and it counts as 0 bytes.
  for (const [index, version] of versions.entries()) version.bytes = Number(sizes[index]) || 0;
}

/** The versions whose text is read. The smallest come first, so that a few large files cannot crowd out the rest. */
function withinLimits(versions: FileVersion[]): FileVersion[] {
  let total = 0;
  return versions
    .filter(
      ({ path, mode, bytes }) => mode.startsWith('100') && bytes <= LARGEST_TEXT_BYTES && !dependencyFolderOf(path),
    )
    .sort((a, b) => a.bytes - b.bytes)
    .filter(({ bytes }) => (total += bytes) <= MOST_TEXT_BYTES);
}

async function readTexts(git: Git, versions: FileVersion[]): Promise<void> {
  if (versions.length === 0) return;
  // The output arrives decoded, so git's byte counts cannot be used to split it. A random line separates the files instead.
  const separator = randomUUID();
  const output = await git.run(['cat-file', `--batch=${separator}`], idsAsInput(versions));
  const texts = `\n${output}`.split(`\n${separator}\n`).slice(1);
  for (const [index, version] of versions.entries()) {
    const text = texts[index];
    version.text = text?.includes('\0') ? undefined : text;
  }
}

function idsAsInput(versions: FileVersion[]): { stdin: string } {
  return { stdin: versions.map(({ id }) => `${id}\n`).join('') };
}
