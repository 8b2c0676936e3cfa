import type { ErrorInfo } from '../core/errors.ts';
import type { Git } from './git.ts';
import { hookRefusal } from './message-hook.ts';

export const PRE_COMMIT_HOOK = 'The pre-commit hook';
/** Each formatter in a pre-commit hook may change files and fail the hook once, so the hook gets several runs. */
const MOST_HOOK_RUNS = 3;

/**
 * Commits what is staged, and resolves with the error if the user's `pre-commit` hook refuses it. A hook that fixes files and then fails
 * is run again on the fixed files. A refusal by `commit-msg` is ignored, because the merge queue writes the message that lands.
 */
export async function commitStaged(
  git: Git,
  message: string,
  restage: () => Promise<unknown>,
  signal?: AbortSignal,
): Promise<ErrorInfo | undefined> {
  const commit = ['commit', '--quiet', '--cleanup=whitespace', '--file=-'];
  let last = await git.attempt(commit, { stdin: message, signal });
  if (last.ok) return undefined;

  let lastTree: string | undefined;
  for (let runs = 0; runs < MOST_HOOK_RUNS && !last.ok; runs++) {
    await restage();
    const tree = await git.run(['write-tree']);
    if (tree === lastTree) break;
    lastTree = tree;
    last = await git.attempt(['hook', 'run', '--ignore-missing', 'pre-commit'], { signal });
  }
  // `--allow-empty`, because a formatter may have undone the whole change.
  if (last.ok) last = await git.attempt([...commit, '--no-verify', '--allow-empty'], { stdin: message, signal });
  return last.ok ? undefined : hookRefusal('`git commit` refused the work.', last.output);
}
