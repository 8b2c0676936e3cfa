/* Has a fresh agent review a task's work, in the task's worktree. Whatever the reviewer changes there is discarded. */

import { isWithin } from '../../core/address.ts';
import { failure, MycoError } from '../../core/errors.ts';
import type { Evidence } from '../../core/evidence.ts';
import { unlessLocal } from '../../hosts/host.ts';
import { taskReviewPrompt } from '../review/prompts.ts';
import { runReviewer } from '../review/reviewer.ts';
import { isOnlySubplanWork, type CommittedTask, type Rejection } from '../task.ts';

/** How often reviewers may send one task's work back. The next objection fails the task. */
const MOST_OBJECTIONS = 2;

const check = 'review';
const ADVICE =
  'Fix what the reviewer found. If it is wrong about something, say why in your report: the next reviewer reads that.';

export async function checkReview(task: CommittedTask): Promise<Rejection | undefined> {
  const { spec, facts, deps, records } = task;
  const evidence = facts.checks.evidence.get(check) ?? (await review(task));
  const { outcome, detail } = evidence;
  if (!facts.checks.evidence.has(check)) records.found(evidence);
  if (outcome === 'flagged' && deps.planContext.rules.strict) {
    const hint = `Under \`strict\`, work lands only with a verdict. Check that ${spec.reviewModel} works, or name another reviewer.`;
    throw new MycoError('ReviewFailed', detail, { hint });
  }
  if (outcome !== 'failed') return undefined;
  if (facts.objections >= MOST_OBJECTIONS) throw new MycoError('ReviewFailed', detail);
  return { error: failure('ReviewFailed', detail), advice: ADVICE };
}

async function review(task: CommittedTask): Promise<Evidence> {
  const { spec, agent, facts, checkout, deps, signal } = task;
  const { reviewModel: model } = spec;
  if (isOnlySubplanWork(task)) return { check, outcome: 'skipped', detail: 'Its plan has reviews of its own.' };
  if (!model) return { check, outcome: 'skipped', detail: 'No review was asked for.' };

  const { folder, env, sandboxed } = checkout;
  const steering = [...deps.rollout.state.steered].filter(({ address }) => isWithin(address, agent.address));
  const assignment = {
    owner: agent,
    checks: facts.checks,
    model,
    workFolder: { host: unlessLocal(sandboxed.host.name), folder, env, writeRoot: folder },
    prompt: () => taskReviewPrompt(task, steering),
  };
  await checkout.lendToReviewer();
  agent.holdClock?.(check, true);
  return runReviewer(assignment, deps, signal).finally(() => agent.holdClock?.(check, false));
}
