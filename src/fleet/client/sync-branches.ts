import { ROOT } from '../../core/address.ts';
import type { Git } from '../../git/git.ts';
import type { StagingRepo } from '../git/staging-repo.ts';
import type { LocalRollout } from './local-rollout.ts';

/**
 * Gives the user's repository the branches that a local run would have left: the integration branch, and a branch for
 * each stopped task whose work has not merged. A branch that the user has moved is left alone.
 */
export async function syncBranches(
  local: LocalRollout,
  staging: StagingRepo,
  project: Git,
  isRunning: boolean,
): Promise<void> {
  const { header, plans, tasks } = local.rollout.state;
  const prefix = `myco/${header?.id}/`;
  const { started: plan, tip } = plans.get(ROOT) ?? {};
  const wanted = new Map(plan?.branch && tip && tip !== plan.base ? [[plan.branch, tip]] : []);
  const merged = new Set<string>();
  for (const { started, savedCommit, status, ending, wasHeld } of tasks.values()) {
    if (!started?.branch?.startsWith(prefix) || !savedCommit) continue;
    if (status === 'done' && !wasHeld) merged.add(started.branch);
    else if (ending || !isRunning) wanted.set(started.branch, savedCommit);
  }

  const found = await project.branchesUnder(prefix);
  const mayChange = (branch: string): boolean => !found.has(branch) || local.mentionsCommit(found.get(branch) ?? '');
  const stale = [...wanted].filter(([branch, commit]) => found.get(branch) !== commit && mayChange(branch));
  const newTip = tip && tip !== found.get(plan?.branch ?? '') ? [tip] : [];
  const commits = await staging.present([...stale.map(([, commit]) => commit), ...newTip]);
  await staging.copyToProject(commits);
  const updated = stale.filter(([, commit]) => commits.includes(commit));
  const deleted = [...merged].filter((branch) => found.has(branch) && mayChange(branch));
  const changes = [
    ...updated.map(([branch, commit]) => `update refs/heads/${branch} ${commit}\n`),
    ...deleted.map((branch) => `delete refs/heads/${branch}\n`),
  ];
  if (changes.length > 0) await project.run(['update-ref', '--stdin'], { stdin: changes.join('') });
}
