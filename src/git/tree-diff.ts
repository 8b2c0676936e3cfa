/* Lists the files that differ between two trees, from git's objects alone. */
import type { Git } from './git.ts';

const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const MOST_DIFFS_KEPT = 32;

/** One side of a changed file: its path, git's mode, such as `100644`, and the id of its content. */
export interface TreeEntry {
  path: string;
  mode: string;
  id: string;
}

export interface ChangedEntry {
  /** The file's path after the change, or before it if the file is deleted. */
  path: string;
  /** Undefined for a new file. Its `path` differs if the file was renamed. */
  before: TreeEntry | undefined;
  /** Undefined for a deleted file. */
  after: TreeEntry | undefined;
}

/** Caches each repository's latest diffs. Several steps of a task ask for the same diff, and one between two ids never changes. */
const keptDiffs = new WeakMap<Git, Map<string, ChangedEntry[]>>();

export async function diffCommits(git: Git, from: string, to: string): Promise<ChangedEntry[]> {
  const kept = keptDiffs.get(git) ?? new Map<string, ChangedEntry[]>();
  keptDiffs.set(git, kept);
  const key = `${from} ${to}`;
  const diff = kept.get(key) ?? parseRawDiff(await git.list(['diff-tree', '-r', '-z', '--find-renames', from, to]));
  if (isObjectId(from) && isObjectId(to)) kept.set(key, diff);
  for (const old of [...kept.keys()].slice(0, -MOST_DIFFS_KEPT)) kept.delete(old);
  return diff;
}

/** What the index has that differs from `commit`, submodules included. */
export async function diffIndex(git: Git, commit: string): Promise<ChangedEntry[]> {
  return parseRawDiff(await git.list(['diff-index', '--cached', '--ignore-submodules=none', '-z', commit, '--']));
}

export function isObjectId(text: string): boolean {
  return OBJECT_ID.test(text);
}

/** Each entry is `:OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS`, and then one path, or two for a rename. */
function parseRawDiff(fields: string[]): ChangedEntry[] {
  const side = (path: string, mode = '', id = ''): TreeEntry | undefined =>
    Number(mode) === 0 ? undefined : { path, mode, id };
  const diff: ChangedEntry[] = [];
  for (let at = 0; at < fields.length;) {
    const [oldMode, newMode, oldId, newId, status = ''] = (fields[at++] ?? '').slice(1).split(' ');
    const oldPath = fields[at++] ?? '';
    const path = status.startsWith('R') ? (fields[at++] ?? '') : oldPath;
    diff.push({ path, before: side(oldPath, oldMode, oldId), after: side(path, newMode, newId) });
  }
  return diff;
}
