/* Reads what a task's work changes from git, once, for all the checks that judge it. */

import { randomUUID } from 'node:crypto';
import type { Git } from '../git/git.ts';
import { dependencyFolderOf } from '../workspace/setup/manifests.ts';

/** A larger file is judged by its name and size alone. So is every file that no longer fits in `MOST_TEXT_BYTES`. */
const LARGEST_TEXT_BYTES = 1024 * 1024;
const MOST_TEXT_BYTES = 16 * 1024 * 1024;

/** One side of a changed file. */
export interface FileVersion {
  path: string;
  /** git's mode, such as `100644`, and the id of the content. */
  mode: string;
  id: string;
  bytes: number;
  /** Undefined if the file is binary, too large, or in a folder of installed packages. */
  text: string | undefined;
}

export interface ChangedFile {
  /** The file's path after the change, or before it if the file is deleted. */
  path: string;
  /** Undefined for a new file. Its `path` differs if the file was renamed. */
  before: FileVersion | undefined;
  /** Undefined for a deleted file. */
  after: FileVersion | undefined;
}

/** The files that differ between two commits. */
export async function readChange(git: Git, from: string, to: string): Promise<ChangedFile[]> {
  const change = parseRawDiff(await git.list(['diff-tree', '-r', '-z', '--find-renames', from, to]));
  const versions = change.flatMap(({ before, after }) => [before, after].filter((side) => side !== undefined));
  if (versions.length === 0) return change;
  await readSizes(git, versions);
  await readTexts(git, withinLimits(versions));
  return change;
}

/** Each entry is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and then one path, or two for a rename. */
function parseRawDiff(fields: string[]): ChangedFile[] {
  const side = (path: string, mode = '', id = ''): FileVersion | undefined =>
    Number(mode) === 0 ? undefined : { path, mode, id, bytes: 0, text: undefined };
  const change: ChangedFile[] = [];
  for (let at = 0; at < fields.length;) {
    const [oldMode, newMode, oldId, newId, status = ''] = (fields[at++] ?? '').slice(1).split(' ');
    const oldPath = fields[at++] ?? '';
    const path = status.startsWith('R') ? (fields[at++] ?? '') : oldPath;
    change.push({ path, before: side(oldPath, oldMode, oldId), after: side(path, newMode, newId) });
  }
  return change;
}

async function readSizes(git: Git, versions: FileVersion[]): Promise<void> {
  const sizes = (await git.run(['cat-file', '--batch-check=%(objectsize)'], idsAsInput(versions))).split('\n');
  // A submodule's commit is not in this repository, so its line is no number.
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
  // The output arrives as text, in which git's byte counts no longer hold. A random line parts the files instead.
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
