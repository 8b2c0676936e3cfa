/* Tells a failure of a task's own work from one that it inherits from the commit that it is built on. */

import type { ErrorInfo } from '../core/errors.ts';
import { hasWorktree, siblingOf, type OpenTask } from './task.ts';

/** Whether this task may be the one that is meant to fix a failing `setup`: the base check failed, or the task builds on held work. */
export function mayFixSetup({ spec, agent, upstream, deps }: OpenTask): boolean {
  const isHeld = (id: string): boolean | undefined => deps.rollout.state.tasks.get(siblingOf(agent, id))?.wasHeld;
  return upstream.redBase !== undefined || spec.after.some(isHeld);
}

/**
 * Resolves with true if the commit that the task is built on fails in the same way in a fresh checkout. The task's work is then squashed
 * into one commit, to be applied again once the broken task is fixed. A task is postponed only once, so that a run ends.
 */
export async function postponeIfInherited(task: OpenTask, error: ErrorInfo): Promise<boolean> {
  if (task.facts.wasPostponed || !hasWorktree(task)) return false;
  const { checkout, facts, deps, signal } = task;
  const isSetup = error.code === 'SetupFailed';
  // Earlier tasks passed the gate before they merged. Their commits can still fail it in a fresh checkout only if leftover
  // build output made it pass then. So with no build output, a gate failure is this task's own.
  if (!isSetup && !(error.code === 'GateFailed' && (await checkout.mayHaveBuildOutput()))) return false;
  const builtOn = await checkout.mergeBase();
  const context = { stage: 'merged', env: checkout.task.env, host: checkout.task.host } as const;
  if (!builtOn || !(await checkout.queue.failsFresh?.(builtOn, isSetup ? 'setup' : 'gate', context, signal)))
    return false;
  await checkout.squashOnto(builtOn);
  deps.rollout.warn(
    `${facts.id} is postponed, at no cost, since what it is built on fails without it too. ${error.message}`,
  );
  return true;
}
