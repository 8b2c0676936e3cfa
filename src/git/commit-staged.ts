import type { ErrorInfo } from '../core/errors.ts';
import type { Git } from './git.ts';
import { hookRefusal } from './message-hook.ts';

/** Each of a project's formatters may need a run of the hook to itself. */
const MOST_HOOK_RUNS = 3;

/**
 * Commits what is staged, through the user's `pre-commit` hook, and resolves with the refusal if there is one. A hook that mends files
 * and then fails is run again on them. The message need not pass yet, since the merge queue words the one that lands.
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

  let judged: string | undefined;
  for (let runs = 0; runs < MOST_HOOK_RUNS && !last.ok; runs++) {
    await restage();
    const tree = await git.run(['write-tree']);
    if (tree === judged) break;
    judged = tree;
    last = await git.attempt(['hook', 'run', '--ignore-missing', 'pre-commit'], { signal });
  }
  // A formatter may have undone all of the change.
  if (last.ok) last = await git.attempt([...commit, '--no-verify', '--allow-empty'], { stdin: message, signal });
  return last.ok ? undefined : hookRefusal('`git commit` refused the work.', last.output);
}
