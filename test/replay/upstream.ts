import { Git } from './git.ts';
import { CannotReplay } from './options.ts';

/** The branch at the commit before those that are replayed. */
export const BASE = 'main';
/** The branch at the last of them. */
export const TIP = 'replay-tip';

/** What one scripted worker applies. */
export interface Change {
  id: string;
  title: string;
  patch: Buffer;
}

export interface Step {
  commit: string;
  parent: string;
}

/** The last `count` first-parent commits that change a file, oldest first. */
export function lastSteps(source: Git, count: number): Step[] {
  const history = source
    .text('log', '--first-parent', '--no-show-signature', '--format=%H %T', 'HEAD', '--')
    .split('\n')
    .map((line) => line.split(' ') as [commit: string, tree: string]);
  return history
    .flatMap(([commit, tree], index) => {
      const parent = history[index + 1];
      return parent && parent[1] !== tree ? [{ commit, parent: parent[0] }] : [];
    })
    .slice(0, count)
    .reverse();
}

/** Copies `clone` into a bare repository, and gives the changes of its `lastSteps`. */
export function copyUpstream(clone: string, count: number, into: string, env: NodeJS.ProcessEnv) {
  const source = new Git(clone, env);
  const root = source.text('rev-parse', '--absolute-git-dir');
  const steps = lastSteps(source, count);
  if (!steps[0]) throw new CannotReplay(`${clone} has no commit that changes an earlier one.`);

  source.text('clone', '--quiet', '--bare', '--no-hardlinks', root, into);
  const upstream = new Git(into, env);
  upstream.text('remote', 'remove', upstream.text('remote'));
  upstream.text('update-ref', `refs/heads/${TIP}`, source.text('rev-parse', 'HEAD'));
  upstream.text('update-ref', `refs/heads/${BASE}`, steps[0].parent);
  upstream.text('symbolic-ref', 'HEAD', `refs/heads/${BASE}`);
  // A title becomes a commit message, and this form passes the usual commit-msg hooks.
  const changes = steps.map(({ commit, parent }, index): Change => ({
    id: `commit-${index + 1}`,
    title: `chore: apply upstream commit ${commit.slice(0, 7)}`,
    patch: upstream.patch(parent, commit),
  }));
  return { upstream, changes };
}
