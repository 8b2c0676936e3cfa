import type { Repository } from './repository.ts';

/* Makes commits again, with another tree, message or parents, and signed if the user's are. No file or ref changes. */

export interface Commit {
  id: string;
  tree: string;
  parents: string[];
  /** As git's variables. */
  author: Record<string, string>;
  message: string;
}

/** The new id of each commit that was made again, by its old id. */
export type Renamed = Map<string, string>;

/** The commits that `git log` selects with these arguments, each after its parents. */
export async function commitsIn({ git }: Repository, selection: string[]): Promise<Commit[]> {
  const format = '--format=%H%n%T%n%P%n%an%n%ae%n%aI%n%B';
  const log = ['log', '-z', '--topo-order', '--reverse', '--no-show-signature', '--encoding=UTF-8', format];
  return (await git.list([...log, ...selection, '--'])).map((entry) => {
    const [id = '', tree = '', parents = '', name = '', email = '', date = '', ...lines] = entry.split('\n');
    const author = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    return { id, tree, parents: parents.split(' ').filter(Boolean), author, message: lines.join('\n') };
  });
}

/** Makes each commit as it is given, on the new forms of its parents. Each must come after its parents. */
export async function remake(
  repository: Repository,
  commits: Commit[],
  renamed: Renamed = new Map(),
): Promise<Renamed> {
  for (const { id, tree, parents, message, author } of commits) {
    const newParents = new Set(parents.map((parent) => renamed.get(parent) ?? parent));
    renamed.set(id, await repository.commit(tree, [...newParents], message, author));
  }
  return renamed;
}

/** Rebases all that is built on `from`, as far as `tip`, onto `onto`. Unlike `git rebase`, it keeps how each merge was resolved. */
export async function rebase(
  repository: Repository,
  { from, onto, tip }: Record<'from' | 'onto' | 'tip', string>,
): Promise<{ tip: string; renamed: Renamed } | { conflicts: string[] }> {
  // As a child of `from`, the new tree is a change that can be merged into each commit.
  const change = await repository.git.run(['commit-tree', `${onto}^{tree}`, '-p', from, '-m', 'The new base']);
  const commits: Commit[] = [];
  for (const commit of await commitsIn(repository, ['--ancestry-path', `${from}..${tip}`])) {
    const merge = await repository.merge(change, commit.id);
    if ('conflicts' in merge) return merge;
    commits.push({ ...commit, tree: merge.tree });
  }
  const renamed = await remake(repository, commits, new Map([[from, onto]]));
  const newTip = renamed.get(tip) ?? tip;
  renamed.delete(from);
  return { tip: newTip, renamed };
}
