/* Ticks a plan's boxes in git's objects, for a pull request, and leaves the user's files alone. */
import { posix } from 'node:path';
import { expectedMessage, MycoError, type Warn } from '../core/errors.ts';
import { literal, type Git } from '../git/git.ts';
import type { Repository } from '../git/repository.ts';
import type { PlanTasks } from '../rollout/plan-records.ts';
import { withCheckboxes } from './plan-file.ts';

/** The tree of `commit`, with these tasks ticked in each plan that it tracks. */
export async function tickedTree(
  repository: Repository,
  commit: string,
  plans: PlanTasks[],
  warn: Warn,
): Promise<string> {
  const index = posix.join(repository.outbox, 'ticks.index');
  const git = repository.git.with({ GIT_INDEX_FILE: index });
  // A kill may have left the lock.
  await git.shell('mkdir -p "$1" && rm -f "$2.lock"', [repository.outbox, index]);
  await git.run(['read-tree', commit]);
  for (const plan of plans.filter(({ tasks }) => tasks.length > 0))
    await tickInIndex(git, plan).catch((error: unknown) =>
      warn(`The boxes of ${plan.name} are not ticked in the pull request. ${expectedMessage(error)}`),
    );
  const tree = await git.run(['write-tree']);
  await git.api.remove({ path: index });
  return tree;
}

async function tickInIndex(git: Git, plan: PlanTasks): Promise<void> {
  const path = posix.relative(git.folder, plan.path);
  if (path.startsWith('../')) return;
  const [entry] = await git.list(['ls-files', '--stage', '-z', '--', literal(path)]);
  const [mode, blob] = entry?.split(' ') ?? [];
  if (!mode || !blob) return;
  const store = (stdin: string): Promise<string> => git.run(['hash-object', '-w', '--stdin'], { stdin });
  const { stdout: text } = await git.attempt(['cat-file', 'blob', blob]);
  if ((await store(text)) !== blob) throw new MycoError('PlanInvalid', 'The file is not in UTF-8.');
  const { marked } = withCheckboxes(Buffer.from(text), plan, true);
  await git.run(['update-index', '--cacheinfo', mode, await store(marked.toString()), path]);
}
