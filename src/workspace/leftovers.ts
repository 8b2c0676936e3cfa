import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../hosts/host.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Git } from '../git/git.ts';

/** Something that a session has left behind. */
export interface Leftover {
  kind: 'branch' | 'folder';
  name: string;
  /** Why it should be kept, if it should. */
  holds?: string;
}

const UNMERGED = 'it holds work that has not merged';
const NEEDED = 'its session needs it to resume';

/** All of myco's branches in the repository, by the id of the session that made them. */
export async function branchesBySession(git: Git): Promise<Map<string, string[]>> {
  const sessions = new Map<string, string[]>();
  for (const branch of (await git.run(['for-each-ref', '--format=%(refname:lstrip=2)', 'refs/heads/myco/'])).split(
    '\n',
  )) {
    // A branch of the user's own may be under myco/ too.
    const id = /^myco\/([a-z0-9]{10})\/(?:in\+[^/]+\/)?(?:main(?:-[0-9a-f]+)?|tasks\/[^/]+)$/.exec(branch)?.[1];
    if (id) sessions.set(id, [...(sessions.get(id) ?? []), branch]);
  }
  return sessions;
}

/** With no `state`, the session is not on this machine, and only git can say what has merged. */
export async function branchLeftover(git: Git, name: string, state: SessionState | undefined): Promise<Leftover> {
  const commit = await git.run(['rev-parse', `refs/heads/${name}`]);
  const holders = await git.run([
    'for-each-ref',
    '--format=%(refname)',
    '--contains',
    commit,
    'refs/heads',
    'refs/remotes',
  ]);
  const isMerged = holders.split('\n').some((ref) => ref && !/^refs\/(heads|remotes\/[^/]+)\/myco\//.test(ref));
  // A task's commits are squashed as they merge, so its branch is judged by the commit that marks it.
  const task = [...(state?.tasks.values() ?? [])].find(({ started }) => started?.branch === name);
  const hasLanded =
    task?.mergedAs &&
    task.saved === commit &&
    (await git.succeeds(['merge-base', '--is-ancestor', task.mergedAs, 'HEAD']));
  return { kind: 'branch', name, holds: isMerged || hasLanded ? undefined : UNMERGED };
}

/** What is in a session's `work` folder. With no `state` its rollout cannot be read, and anything may be work. */
export function folderLeftovers(work: string, state: SessionState | undefined): Leftover[] {
  const tasks = [...(state?.tasks.values() ?? [])];
  const isResumable = state?.ending?.resumable !== false;
  const isAtWork = ({ started, ending }: TaskFacts, folder: string): boolean =>
    isResumable && !ending && started?.folder === folder;
  const reasonToKeep = (folder: string, name: string): string | undefined => {
    // A plus marks what was set aside: edits to uncommitted documents, and folders that were no longer worktrees.
    if (!state || name.includes('+') || tasks.some(({ ending }) => ending?.folder === folder)) return UNMERGED;
    if (tasks.some((task) => isAtWork(task, folder))) return UNMERGED;
    return name === 'loans' && isResumable ? NEEDED : undefined;
  };
  const visit = (parent: string): Leftover[] =>
    readdirSync(parent).flatMap((name) => {
      const path = join(parent, name);
      const isShelf = name === 'trees' || (parent === work && name.startsWith('in+'));
      return isShelf ? visit(path) : [{ kind: 'folder' as const, name: path, holds: reasonToKeep(path, name) }];
    });
  return existsSync(work) ? visit(work) : [];
}

/** Why a session's folder on another host should be kept, if it should. */
export async function reasonToKeepOn(
  { name, api }: Host,
  work: string,
  state: SessionState,
): Promise<string | undefined> {
  const isResumable = state.ending?.resumable !== false;
  const holdsWork = ({ started, ending }: TaskFacts): boolean =>
    started?.host === name && (ending ? ending.status !== 'done' && ending.folder !== undefined : isResumable);
  const setAside = ['find', work, '-mindepth', '1', '-maxdepth', '3', '-name', '*+*', '!', '-name', 'in+*'] as [
    string,
    ...string[],
  ];
  const { stdout } = await api.exec({ argv: setAside, cwd: '/', timeoutSeconds: 60 });
  return stdout || [...state.tasks.values()].some(holdsWork) ? UNMERGED : undefined;
}
