import { failure } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { literal, type Git } from '../git/git.ts';
import { CONFLICT_MARKER } from '../git/pending-merge.ts';
import type { Rejection } from './workspace.ts';

/* What committed work may not hold. `range` is its changes since it left the integration branch. */

export async function protectedChanges(
  git: Git,
  range: string,
  protect: string[],
  base: string,
): Promise<Rejection | undefined> {
  if (protect.length === 0) return undefined;
  const globs = protect.map((glob) => `:(glob)${glob.replace(/^\/+/, '')}`);
  const paths = await git.list(['diff', '--name-only', '--no-renames', '-z', range, '--', ...globs]);
  if (paths.length === 0) return undefined;
  const error = failure('ProtectedPathChanged', `The work changes ${someOf(paths)}, which the plan protects.`);
  return { error, advice: `Put those paths back as they are in commit ${base}, and do the task without them.` };
}

/** Wherever they came from: a worker's own merge or stash leaves them too. */
export async function conflictMarkers(git: Git, range: string): Promise<Rejection | undefined> {
  // `--text`, since a project may have told git not to diff its lockfiles.
  const diff = ['diff', '--text', '--no-textconv', '--no-ext-diff', '--no-color'];
  const paths: string[] = [];
  for (const path of await git.list([
    ...diff,
    '--name-only',
    '--diff-filter=d',
    '-z',
    `-G${CONFLICT_MARKER}`,
    range,
    '--',
  ])) {
    const [, , size] = await git.list(['check-attr', '-z', 'conflict-marker-size', '--', path]);
    const { stdout } = await git.attempt([...diff, '--unified=0', range, '--', literal(path)]);
    if (size === 'unspecified' && /^\+(<{7}|>{7}) /m.test(stdout)) paths.push(path);
  }
  if (paths.length === 0) return undefined;
  const advice =
    'Resolve the conflicts, and remove the markers. If a file is meant to hold such lines, as a test fixture may, give it ' +
    '`conflict-marker-size=32` in .gitattributes.';
  return { error: failure('MergeConflict', `The work leaves conflict markers in ${someOf(paths)}.`), advice };
}
