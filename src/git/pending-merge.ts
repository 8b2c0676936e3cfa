import type { Conflict } from '../rollout/plan-records.ts';
import { literal, type Git } from './git.ts';

export const CONFLICT_MARKER = '^(<{7}|>{7}) ';
const MOST_TASKS_IN_LABEL = 3;

/** A merge that stopped on conflicts in a worktree, and that the task's worker must finish. */
export class PendingMerge {
  constructor(
    private readonly git: Git,
    readonly conflict: Conflict,
  ) {}

  /** Merges `commit`, which has the work of `tasks`, into the worktree. Resolves with undefined if there was no conflict. */
  static async merge(git: Git, commit: string, tasks: string[], message: string): Promise<PendingMerge | undefined> {
    const flags = ['--no-ff', '--no-verify', '--no-verify-signatures'];
    // git labels the conflict markers with the name that it is given, so the commit gets a ref that names the tasks.
    const label = `merged/${tasks.slice(0, MOST_TASKS_IN_LABEL).join('+').replaceAll('/', '-')}`;
    const isNamed = tasks.length > 0 && (await git.succeeds(['update-ref', `refs/${label}`, commit]));
    return PendingMerge.#start(git, ['merge', ...flags, '-m', message, isNamed ? label : commit]);
  }

  /** Stages the change that `commit` made to its first parent. Resolves with undefined if there was no conflict. */
  static cherryPick(git: Git, commit: string): Promise<PendingMerge | undefined> {
    return PendingMerge.#start(git, ['cherry-pick', '--no-commit', '--mainline', '1', commit]);
  }

  /** Stages all that `commit` has and HEAD lacks. Resolves with undefined if there was no conflict. */
  static squash(git: Git, commit: string): Promise<PendingMerge | undefined> {
    return PendingMerge.#start(git, ['merge', '--squash', '--ff', '--no-verify-signatures', commit]);
  }

  static async #start(git: Git, args: string[]): Promise<PendingMerge | undefined> {
    const result = await git.attempt(args);
    if (result.ok) return undefined;
    const paths = await unmerged(git);
    if (paths.length === 0) throw git.failure(args, result);
    const marked = await withMarkers(git, paths);
    const unmarked = paths.filter((path) => !marked.includes(path));
    return new PendingMerge(git, { ours: await git.run(['rev-parse', 'HEAD']), paths, unmarked });
  }

  async unresolved(): Promise<string[]> {
    // A binary or deleted file has no conflict markers, so it is resolved only once it has been staged.
    const unstaged = (await unmerged(this.git)).filter((path) => this.conflict.unmarked.includes(path));
    return [...(await withMarkers(this.git, this.conflict.paths)), ...unstaged];
  }
}

function unmerged(git: Git): Promise<string[]> {
  return git.list(['diff', '--name-only', '--diff-filter=U', '-z']);
}

async function withMarkers(git: Git, paths: string[]): Promise<string[]> {
  const { stdout } = await git.attempt(['grep', '--no-color', '-lzE', CONFLICT_MARKER, '--', ...paths.map(literal)]);
  return [...new Set(stdout.split('\0').filter(Boolean))];
}
