import { failure } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import { literal } from '../../git/git.ts';
import { CONFLICT_MARKER } from '../../git/pending-merge.ts';
import type { ChangedFile } from '../change.ts';
import type { CommittedTask, Rejection } from '../task.ts';

/** The diff has `--text`, since a project may have told git not to diff its lockfiles. */
const DIFF = ['diff', '--text', '--no-textconv', '--no-ext-diff', '--no-color'];
const ADVICE =
  'Resolve the conflicts, and remove the markers. If a file is meant to hold such lines, as a test fixture may, give it ' +
  '`conflict-marker-size=32` in .gitattributes.';

/** Rejects work that adds conflict markers. A worker's own merge or stash can leave them too. */
export async function checkConflictMarkers({ checkout, change }: CommittedTask): Promise<Rejection | undefined> {
  const mayHaveMarkers = ({ after }: ChangedFile): boolean =>
    after !== undefined && (after.text === undefined || new RegExp(CONFLICT_MARKER, 'm').test(after.text));
  if (!change.some(mayHaveMarkers)) return undefined;
  const { git } = checkout;
  const range = await checkout.changeRange();
  const withMarkers = ['--name-only', '--diff-filter=d', '-z', `-G${CONFLICT_MARKER}`];
  const paths: string[] = [];
  for (const path of await git.list([...DIFF, ...withMarkers, range, '--'])) {
    const [, , size] = await git.list(['check-attr', '-z', 'conflict-marker-size', '--', path]);
    const { stdout } = await git.attempt([...DIFF, '--unified=0', range, '--', literal(path)]);
    if (size === 'unspecified' && /^\+(<{7}|>{7}) /m.test(stdout)) paths.push(path);
  }
  if (paths.length === 0) return undefined;
  return { error: failure('MergeConflict', `The work leaves conflict markers in ${someOf(paths)}.`), advice: ADVICE };
}
