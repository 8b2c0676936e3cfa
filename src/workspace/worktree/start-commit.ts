import { baseMergedBy } from '../../rollout/plan-facts.ts';
import { checkpointMessage } from '../commit-messages.ts';
import type { TaskRef } from '../workspace.ts';
import type { PlanRepo } from '../plan-repo.ts';

/** The commit that a new task starts from: the integration branch's `tip`, merged with any held work that the task is `after` and so must fix. */
export async function startCommit(
  { repository, rollout, owner }: PlanRepo,
  task: TaskRef,
  { tip, held }: { tip: string; held?: string[] },
): Promise<string> {
  const heldOnRecord = (): string[] =>
    task.after
      .map((other) => rollout.state.task(other))
      .flatMap(({ wasHeld, mergedAs }) => (wasHeld && mergedAs) || []);
  const base = baseMergedBy(rollout.state.plans.get(owner), task.id);
  if (base) {
    // This task merges in a pull request's base. It starts from that merge, conflict markers included, so its change is only the repair.
    const { tree, ...result } = await repository.git.mergeTree(tip, base);
    if (!tree) throw repository.git.failure(['merge-tree'], result);
    return repository.commit(tree, [tip, base], checkpointMessage(task));
  }
  let start = tip;
  for (const commit of held ?? heldOnRecord()) {
    if (await repository.contains(start, commit)) continue;
    const merge = (await repository.contains(commit, start)) ? undefined : await repository.merge(start, commit);
    // If held work conflicts, start from that work alone. The conflict comes up again when the task submits, and then goes to the worker.
    start =
      merge && 'tree' in merge ? await repository.commit(merge.tree, [start, commit], checkpointMessage(task)) : commit;
  }
  return start;
}
