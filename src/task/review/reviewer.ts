/* Runs a reviewer: a fresh agent below a task or a plan, whose report is its verdict. */

import { REVIEW_ROLE } from '../../context/roles.ts';
import { onAbort } from '../../core/abort.ts';
import { childOf, MYCO, type Address } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import type { Evidence } from '../../core/evidence.ts';
import { text, type Content } from '../../core/messages.ts';
import { endedBy, type Outcome } from '../../core/outcome.ts';
import type { WorkFolder } from '../../tools/tool.ts';
import type { CheckFacts } from '../../rollout/evidence-facts.ts';
import type { LiveAgent } from '../../supervisor/registry.ts';
import type { TaskDeps } from '../task.ts';

const ASK_FOR_VERDICT = text('Give your verdict by calling `report`: done accepts the work, and failed sends it back.');

export type ReviewerDeps = Pick<TaskDeps, 'rollout' | 'supervisor' | 'restorer' | 'modelNamed'>;

export interface ReviewAssignment {
  /** The agent of the task or plan whose work is reviewed. */
  owner: LiveAgent;
  checks: Readonly<CheckFacts>;
  model: string;
  workFolder: WorkFolder;
  prompt: () => Promise<Content>;
}

/**
 * Resolves with `passed` if the reviewer accepts the work, `failed` if it objects, and `flagged` if it gives no verdict. A reviewer
 * that is on record for this work goes on from where it stopped, so that no review is paid for twice.
 */
export async function runReviewer(
  review: ReviewAssignment,
  deps: ReviewerDeps,
  signal: AbortSignal,
): Promise<Evidence> {
  const { rollout, supervisor, restorer } = deps;
  const { owner, checks, workFolder } = review;
  const address = checks.reviewer ?? freeAddress(owner.address, deps);
  const recorded = rollout.state.agents.get(address)?.outcome;
  if (recorded && recorded.status !== 'cancelled') return verdictOf(recorded);

  const model = await deps.modelNamed(review.model);
  const prompt = rollout.state.agents.get(address)?.isAssigned ? undefined : await review.prompt();
  signal.throwIfAborted();
  const agent = supervisor.register({ address, role: REVIEW_ROLE, model, hasOwnFolder: true, isReviewer: true });
  restorer.claim(agent);
  const assignment = supervisor.beginAssignment(agent);
  const unhook = onAbort(
    signal,
    () => void supervisor.cancel(agent, new MycoError('Cancelled', `${owner.address} has stopped.`)),
  );
  supervisor.update(agent, { workFolder });
  // The reviewer works in its task's slot. Otherwise it would queue behind every task that has yet to start.
  supervisor.slots.handOver(owner.address, address);

  const ask = async (content: Content | undefined): Promise<Outcome> => {
    if (content) await supervisor.deliver({ to: address, from: MYCO, kind: 'assignment', content });
    return supervisor.run(agent, assignment.signal);
  };
  const outcome = await ask(prompt)
    .then((first) => (first.status === 'done' && !first.reported ? ask(ASK_FOR_VERDICT) : first))
    .catch((error: unknown) => endedBy(MycoError.from(error).toJSON()));
  unhook();
  supervisor.update(agent, { workFolder: undefined });
  if (!owner.isRunningPlan) supervisor.slots.handOver(address, owner.address);
  await assignment.end(outcome, { quietly: true });
  signal.throwIfAborted();
  return verdictOf(outcome);
}

function freeAddress(owner: Address, { rollout, supervisor }: ReviewerDeps): Address {
  for (let count = 1; ; count++) {
    const address = childOf(owner, count === 1 ? 'review' : `review-${count}`);
    if (
      !supervisor.registry.isTaken(address) &&
      !rollout.state.agents.has(address) &&
      !rollout.state.tasks.has(address)
    )
      return address;
  }
}

function verdictOf(outcome: Outcome): Evidence {
  const check = 'review';
  if (outcome.status === 'done' && outcome.reported)
    return { check, outcome: 'passed', detail: `The reviewer accepted it: ${outcome.summary}` };
  if (outcome.status === 'failed' && outcome.summary !== undefined && !outcome.question && !outcome.needs)
    return { check, outcome: 'failed', detail: `The reviewer objects: ${outcome.summary}` };
  const why = outcome.status === 'done' ? `It only said: ${outcome.summary}` : outcome.error.message;
  return { check, outcome: 'flagged', detail: `The reviewer gave no verdict. ${why}` };
}
