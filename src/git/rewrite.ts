/* Rewrites commits with another tree, message or parents, signed if the user's commits are. No file or ref changes. */
import type { Repository } from './repository.ts';

export interface Commit {
  id: string;
  tree: string;
  parents: string[];
  /** The GIT_AUTHOR_* environment variables that keep the commit's author and date. */
  author: Record<string, string>;
  message: string;
}

/** Maps the old id of each rewritten commit to its new id. */
export type RewrittenIds = Map<string, string>;

/** The commits that `git log` selects with these arguments, parents first. */
export async function commitsIn({ git }: Repository, selection: string[]): Promise<Commit[]> {
  const format = '--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%B';
  const log = ['log', '-z', '--topo-order', '--reverse', '--no-show-signature', '--encoding=UTF-8', format];
  return (await git.list([...log, ...selection, '--'])).map((entry) => {
    const [id = '', tree = '', parents = '', name = '', email = '', date = '', ...lines] = entry.split('\n');
    const author = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    return { id, tree, parents: parents.split(' ').filter(Boolean), author, message: lines.join('\n') };
  });
}

/** Writes each commit again, on top of its rewritten parents. `commits` must list parents first. */
export async function rewriteCommits(
  repository: Repository,
  commits: Commit[],
  renamed: RewrittenIds = new Map(),
): Promise<RewrittenIds> {
  for (const { id, tree, parents, message, author } of commits) {
    const newParents = new Set(parents.map((parent) => renamed.get(parent) ?? parent));
    renamed.set(id, await repository.commit(tree, [...newParents], message, author));
  }
  return renamed;
}

/** Rebases the commits from `from` (exclusive) to `tip` onto `onto`. Unlike `git rebase`, this keeps how each merge was resolved. */
export async function rebase(
  repository: Repository,
  { from, onto, tip }: Record<'from' | 'onto' | 'tip', string>,
): Promise<{ tip: string; renamed: RewrittenIds } | { conflicts: string[] }> {
  // Make one commit whose diff is the whole change from `from` to `onto`. Merging it into each commit gives that commit's rebased tree.
  const change = await repository.git.run(['commit-tree', `${onto}^{tree}`, '-p', from, '-m', 'The new base']);
  const commits: Commit[] = [];
  for (const commit of await commitsIn(repository, ['--ancestry-path', `${from}..${tip}`])) {
    const merge = await repository.merge(change, commit.id);
    if ('conflicts' in merge) return merge;
    commits.push({ ...commit, tree: merge.tree });
  }
  const renamed = await rewriteCommits(repository, commits, new Map([[from, onto]]));
  const newTip = renamed.get(tip) ?? tip;
  renamed.delete(from);
  return { tip: newTip, renamed };
}
