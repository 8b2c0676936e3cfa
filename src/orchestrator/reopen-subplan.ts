import { isWithin, type Address } from '../core/address.ts';
import { paragraphs } from '../core/text.ts';
import { known } from '../rollout/facts-helpers.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';
import { earlierWorkOf } from '../task/retry.ts';
import type { TaskCheckout } from '../workspace/workspace.ts';
import { TaskWorktree } from '../workspace/worktree/task-worktree.ts';
import type { OrchestratorDeps } from './orchestrator-deps.ts';
import { taskFactsOf } from './plan-outcome.ts';
import { recordPlanChange, recordReopening } from './records.ts';
import { recordRetries, reopenUnblocked, selectRetries } from './retry-tasks.ts';

/** Reopens the ended nested plan of the task `owner` if the user has since retried that task, and passes down the user's answer. */
export async function reopenSubplan(
  owner: Address,
  plan: ResolvedPlan,
  checkout: TaskCheckout | undefined,
  { rollout, mailboxes }: Pick<OrchestratorDeps, 'rollout' | 'mailboxes'>,
): Promise<void> {
  const { state } = rollout;
  const { ending } = state.plans.get(owner) ?? {};
  const retry = state.task(owner).retries.at(-1);
  if (!ending || !retry?.nested || retry.seq < ending.seq) return;
  const start = checkout instanceof TaskWorktree ? await startIn(checkout, owner, state) : {};
  // Empty the owner's mailbox: its mail is meant for the nested tasks, and if left unread would go to the owner's own worker.
  await mailboxes.take(owner);
  const answers = state.agent(owner).steering.filter(({ seq }) => seq > ending.seq);
  recordEdits(owner, plan, rollout);
  const failed = taskFactsOf(owner, plan, rollout).filter(({ status }) => status === 'failed');
  const { nested, model, effort } = retry;
  const tasks = nested.filter((path) => failed.some(({ id }) => id === path.split('/')[0]));
  const request = { tasks, model, effort, prompt: paragraphs(...answers.map(({ text }) => text)) };
  if (failed.length > 0) recordRetries(selectRetries(owner, plan, request, state), request, rollout);
  else reopenUnblocked(owner, plan, rollout);
  recordReopening({ plan: owner, ...start }, rollout);
}

/** Commits the work in the owner's new worktree, for the plan to go on from, and fetches the tasks' unmerged work. */
async function startIn(
  worktree: TaskWorktree,
  owner: Address,
  state: SessionState,
): Promise<{ base: string; onto: string }> {
  const below = [...state.tasks.values()].filter(
    ({ address, status }) => address !== owner && isWithin(address, owner) && status !== 'done',
  );
  for (const commit of below.flatMap((task) => earlierWorkOf(task) ?? [])) await worktree.bringIn(commit);
  await worktree.destination.checkpoint?.();
  return { base: await worktree.git.run(['rev-parse', 'HEAD']), onto: worktree.branch };
}

/** Records the tasks that the user has added to the nested plan's file, or removed from it, since that plan ended. */
function recordEdits(owner: Address, plan: ResolvedPlan, rollout: Rollout): void {
  const { started, changed, fixTasks } = known(rollout.state.plans, owner);
  const before = started.tasks.filter(({ state }) => state === 'open').map(({ id }) => id);
  const put = plan.tasks.filter(({ id }) => !before.includes(id) || changed.has(id));
  const removed = before.filter((id) => !fixTasks.includes(id) && !plan.tasks.some((task) => task.id === id));
  if (put.length + removed.length > 0) recordPlanChange(owner, put, removed, plan, rollout);
}
