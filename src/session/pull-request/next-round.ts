/* Where a later round of a plan starts, once its work has been pushed. */
import { ROOT } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { holdsUnlandedWork, type PlanFacts } from '../../rollout/plan-facts.ts';
import type { PullRequestSpec } from '../../rollout/pull-request-records.ts';
import type { Session } from '../session.ts';
import { remotesInSession, type Remotes } from './remotes.ts';

/**
 * The commit to start again from: the branch's fetched `head`, so that nothing which has been pushed is ever rewritten.
 * Undefined if the plan has work that is yet to be pushed, which it then goes on from.
 */
export async function startOfNextRound(
  plan: Readonly<PlanFacts>,
  head: string | undefined,
  { git }: Remotes,
): Promise<string | undefined> {
  if (!holdsUnlandedWork(plan)) return head ?? plan.tip ?? undefined;
  return head && (await git.succeeds(['merge-base', '--is-ancestor', plan.tip ?? '', head])) ? head : undefined;
}

/** `startOfNextRound` for `myco retry`. Throws if the pull request is merged, since more work there would reach no one. */
export async function startOfRetry(spec: PullRequestSpec, session: Session): Promise<string | undefined> {
  const plan = session.rollout.state.plans.get(ROOT);
  const remotes = remotesInSession(spec, session);
  const found = await remotes.forge?.findPullRequest(spec.branch);
  if (found?.state === 'merged') {
    const hint = 'Pull that work, and run the plan again for what is still open.';
    throw new MycoError('UsageInvalid', `The pull request of session ${session.id} is merged: ${found.url}`, { hint });
  }
  return plan && startOfNextRound(plan, await remotes.head.fetch(), remotes);
}
