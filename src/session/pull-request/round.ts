/* Turns what has happened to a pull request into the next round of its plan. */
import { chosenModel } from '../../config/agent-choice.ts';
import { ROOT } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import type { Forge } from '../../forge/forge.ts';
import { addedTask } from '../../orchestrator/added-task.ts';
import { recordAddedTask, recordReopening } from '../../orchestrator/records.ts';
import { known } from '../../rollout/facts-helpers.ts';
import type { PlanFacts } from '../../rollout/plan-facts.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { Feedback } from '../../rollout/pull-request-records.ts';
import type { Session } from '../session.ts';
import { taskOfMerge, tasksOfChecks, tasksOfThreads, type FeedbackTask } from './feedback.ts';
import { startOfNextRound } from './next-round.ts';
import type { Remotes } from './remotes.ts';

const ID_PREFIXES: Record<Feedback['kind'], string> = { base: 'merge', check: 'check', thread: 'comment' };

export interface Followed extends Remotes {
  forge: Forge;
  number: number;
}

export interface Round {
  /** The commit to start from, which may be a merge of the base. Undefined to go on from work that is yet to be pushed. */
  start: string | undefined;
  tasks: FeedbackTask[];
}

/** Reads the pull request, with no model call. Resolves with how it has ended, with a round if there is work, or with nothing. */
export async function lookForWork(
  followed: Followed,
  plan: ResolvedPlan,
  session: Session,
  signal: AbortSignal,
): Promise<Round | 'merged' | 'closed' | undefined> {
  const { forge, number } = followed;
  const { state } = await forge.readPullRequest(number, signal);
  if (state !== 'open') return state;
  const facts = known(session.rollout.state.plans, ROOT);
  const handled = handledBy(facts);
  const head = await followed.head.fetch(signal);
  if (!head) throw new MycoError('GitFailed', `${followed.head.label} is gone.`, { hint: 'Restore that branch.' });
  const base = await followed.base.fetch(signal);
  const start = await startOfNextRound(facts, head, followed);
  const tasks = [
    ...(await tasksOfChecks(forge, head, handled, signal)),
    ...(await tasksOfThreads(forge, number, handled, signal)),
  ];
  if (!start || !base || !(await isNews(base, start, handled, followed)))
    return tasks.length > 0 ? { start, tasks } : undefined;

  const { name } = followed.base;
  const merged = await (
    await session.orchestrator()
  ).aside(plan, (workspace) => workspace.tryMerge(start, base, name, signal));
  return 'commit' in merged
    ? { start: merged.commit, tasks }
    : { start, tasks: [taskOfMerge(name, base, merged), ...tasks] };
}

/** The round that merges what someone has pushed, if that conflicts with the unpushed work or fails its gate. */
export async function roundForTheirCommits(
  followed: Followed,
  plan: ResolvedPlan,
  session: Session,
  signal: AbortSignal,
): Promise<Round | undefined> {
  const facts = known(session.rollout.state.plans, ROOT);
  const [ours, theirs] = [facts.tip, await followed.head.fetch(signal)];
  if (!ours || !theirs || !(await isNews(theirs, ours, handledBy(facts), followed))) return undefined;
  const { name } = followed.head;
  const merged = await (
    await session.orchestrator()
  ).aside(plan, (workspace) => workspace.tryMerge(ours, theirs, name, signal));
  return 'commit' in merged ? undefined : { start: undefined, tasks: [taskOfMerge(name, theirs, merged)] };
}

function handledBy({ changed }: Readonly<PlanFacts>): Feedback[] {
  return [...changed.values()].flatMap(({ feedback }) => feedback ?? []);
}

/** Whether `ours` lacks the commit `theirs`, and no task has yet tried to merge it. */
async function isNews(theirs: string, ours: string, handled: Feedback[], { git }: Remotes): Promise<boolean> {
  if (handled.some(({ kind, id }) => kind === 'base' && id === theirs)) return false;
  return !(await git.succeeds(['merge-base', '--is-ancestor', theirs, ours]));
}

/** Reopens the plan with the round's tasks, and resolves with their ids. `model` is the user's choice for them, if any. */
export async function recordRound(
  { start, tasks }: Round,
  plan: ResolvedPlan,
  model: string | undefined,
  { rollout, preflight }: Session,
): Promise<string[]> {
  const { state } = rollout;
  const worker = tasks.length > 0 ? await preflight.model(model ?? chosenModel(plan)) : undefined;
  recordReopening({ plan: ROOT, base: start, onto: known(state.plans, ROOT).started.onto }, rollout);
  return tasks.map((task) => {
    const prefix = ID_PREFIXES[task.feedback.kind];
    const spec = addedTask(prefix, { ...task, model: worker?.name }, plan, state.specsOf(ROOT, plan.tasks));
    recordAddedTask(ROOT, spec, plan, rollout);
    return spec.id;
  });
}
