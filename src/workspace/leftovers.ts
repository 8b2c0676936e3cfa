/* Finds the branches and folders that sessions have left behind, and says which of them `myco clean` should keep. */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Host } from '../hosts/host.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Git } from '../git/git.ts';
import { COPIES_FOLDER } from './worktree/copied-files.ts';

export interface Leftover {
  kind: 'branch' | 'folder';
  name: string;
  /** The reason to keep this branch or folder. Absent if removing it is safe. */
  reasonToKeep?: string;
}

const UNMERGED = 'it holds work that has not merged';
const NEEDED = 'its session needs it to resume';

/** All of myco's branches in the repository, by the id of the session that made them. */
export async function branchesBySession(git: Git): Promise<Map<string, string[]>> {
  const sessions = new Map<string, string[]>();
  for (const branch of (await git.branchesUnder('myco/')).keys()) {
    // A branch of the user's own may be under myco/ too.
    const id = /^myco\/([a-z0-9]{10})\/(?:in\+[^/]+\/)?(?:main(?:-[0-9a-f]+)?|tasks\/[^/]+)$/.exec(branch)?.[1];
    if (id) sessions.set(id, [...(sessions.get(id) ?? []), branch]);
  }
  return sessions;
}

/** Says whether a branch should be kept. `state` is undefined if the session is not on this machine, and then only git is asked. */
export async function branchLeftover(git: Git, name: string, state: SessionState | undefined): Promise<Leftover> {
  const commit = await git.run(['rev-parse', `refs/heads/${name}`]);
  const query = ['for-each-ref', '--format=%(refname)', '--contains', commit, 'refs/heads', 'refs/remotes'];
  const isMerged = (await git.lines(query)).some((ref) => !/^refs\/(heads|remotes\/[^/]+)\/myco\//.test(ref));
  // A task's commits are squashed when they merge, so look for its task commit instead of the branch's tip.
  const task = [...(state?.tasks.values() ?? [])].find(({ started }) => started?.branch === name);
  const hasLanded =
    task?.mergedAs &&
    task.savedCommit === commit &&
    (await git.succeeds(['merge-base', '--is-ancestor', task.mergedAs, 'HEAD']));
  return { kind: 'branch', name, reasonToKeep: isMerged || hasLanded ? undefined : UNMERGED };
}

/** Lists what is in a session's `work` folder. `state` is undefined if the rollout cannot be read, and then everything is kept. */
export function folderLeftovers(work: string, state: SessionState | undefined): Leftover[] {
  const tasks = [...(state?.tasks.values() ?? [])];
  const isResumable = state?.ending?.resumable !== false;
  const isWorkingIn = ({ started, ending }: TaskFacts, folder: string): boolean =>
    isResumable && !ending && started?.folder === folder;
  const reasonToKeep = (folder: string, name: string): string | undefined => {
    // A `+` in the name means that myco moved the folder aside: it has edits to uncommitted documents, or is a broken worktree.
    if (!state || name.includes('+') || tasks.some(({ ending }) => ending?.folder === folder)) return UNMERGED;
    if (tasks.some((task) => isWorkingIn(task, folder))) return UNMERGED;
    return name === COPIES_FOLDER && isResumable ? NEEDED : undefined;
  };
  const walk = (parent: string): Leftover[] =>
    readdirSync(parent).flatMap<Leftover>((name) => {
      const path = join(parent, name);
      const isContainer = name === 'trees' || (parent === work && name.startsWith('in+'));
      return isContainer ? walk(path) : { kind: 'folder', name: path, reasonToKeep: reasonToKeep(path, name) };
    });
  return existsSync(work) ? walk(work) : [];
}

/** The reason to keep a session's `work` folder on a remote host, or undefined if removing it is safe. */
export async function reasonToKeepOn(host: Host, work: string, state: SessionState): Promise<string | undefined> {
  const isResumable = state.ending?.resumable !== false;
  const holdsWork = ({ started, ending }: TaskFacts): boolean =>
    started?.host === host.name && (ending ? ending.status !== 'done' && ending.folder !== undefined : isResumable);
  const isSetAside = ['-mindepth', '1', '-maxdepth', '3', '-name', '*+*', '!', '-name', 'in+*'];
  const { stdout } = await host.api.exec({ argv: ['find', work, ...isSetAside], cwd: '/', timeoutSeconds: 60 });
  return stdout || [...state.tasks.values()].some(holdsWork) ? UNMERGED : undefined;
}
