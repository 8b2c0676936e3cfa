/* Opens failed tasks again at the user's request, with those that were skipped for them. */

import { childOf, isWithin, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Effort } from '../core/messages.ts';
import { shellWord } from '../core/shell-word.ts';
import { paragraphs, someOf } from '../core/text.ts';
import { putSteer } from '../mailbox/mailboxes.ts';
import { isLeftToWorker, mayBeRetried, type TaskFacts } from '../rollout/plan-facts.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { SessionState } from '../rollout/state.ts';
import { recordUserRetry } from '../task/records-without-driver.ts';
import { accountOf, earlierWorkOf } from '../task/retry.ts';
import { PlanState } from './plan-state.ts';
import { DEFAULT_MODEL } from './resolve-plan.ts';

const NO_ANSWER = 'The user has not answered the question. Make the sensible choice, and state it as an assumption.';

export interface RetryRequest {
  /** The ids of the tasks to retry. The default is every task that has failed. */
  tasks?: string[];
  /** A message for their workers, such as the answer to a question. */
  prompt?: string;
  model?: string;
  effort?: Effort;
  /** Starts them from nothing, and not from the work that they left. */
  fresh?: boolean;
}

export interface RetrySelection {
  retried: Readonly<TaskFacts>[];
  /** The tasks that never ran, and now can. */
  unblocked: Readonly<TaskFacts>[];
  /** The tasks that still wait for an answer, and so need only the user's message. */
  answered: Readonly<TaskFacts>[];
  /** The model of each task whose `model` the user has edited since its worker began, by id. */
  editedModels?: Map<string, string>;
}

/** Picks the tasks that `myco retry` opens again or answers. Throws if the user names a task that it can do neither for. */
export function selectRetries(
  owner: Address,
  plan: ResolvedPlan,
  { tasks: names = [], prompt, model, effort, fresh }: RetryRequest,
  state: SessionState,
): RetrySelection {
  const specs = state.specsOf(owner, plan.tasks);
  const { fixTasks = [] } = state.plans.get(owner) ?? {};
  const all = specs.flatMap(({ id }) => state.tasks.get(childOf(owner, id)) ?? []);
  const failed = all.filter(({ id, status }) => status === 'failed' && !fixTasks.includes(id));
  const hint =
    failed.length > 0
      ? `These have failed: ${someOf(failed.map(({ id }) => id))}.`
      : '`myco resume` goes on with a run that is unfinished.';
  const isOnlyAnswer = Boolean(prompt) && !model && !effort && !fresh;
  const [named, answered] = [new Set<Readonly<TaskFacts>>(), new Set<Readonly<TaskFacts>>()];
  for (const name of names) {
    const path = name.replace(/^\//, '');
    // A task of a nested plan is tried again through the task that includes it.
    const [task, exact] = [all.find(({ id }) => id === path.split('/')[0]), state.tasks.get(childOf(owner, path))];
    if (!task) throw noSuchTask(name, hint, state.plans.get(owner)?.ending !== undefined);
    if (mayBeRetried(task)) named.add(task);
    else if (exact && isAsking(exact) && isOnlyAnswer) answered.add(exact);
    else throw hasNotFailed(exact && isAsking(exact) ? exact : task, hint);
  }
  const retried = names.length > 0 ? [...named] : failed;
  const unblocked = unblockedBy(retried, specs, all);
  if (retried.length + answered.size === 0 && !unblocked.some(({ status }) => status === 'skipped')) {
    const asker = all.find(isAsking);
    if (asker) throw hasNotFailed(asker, hint);
    throw new MycoError('UsageInvalid', 'No task has failed, so there is nothing to retry.', { hint });
  }
  return { retried, unblocked, answered: [...answered], editedModels: editedModelsOf(owner, plan, state) };
}

function editedModelsOf(owner: Address, plan: ResolvedPlan, state: SessionState): Map<string, string> {
  const firstModels = new Map(plan.tasks.map(({ id, model }) => [id, model]));
  const edited = state.specsOf(owner, plan.tasks).flatMap(({ id, model = DEFAULT_MODEL }) => {
    const known = [DEFAULT_MODEL, firstModels.get(id), state.agents.get(childOf(owner, id))?.spawned.model];
    return known.includes(model) ? [] : [[id, model] as const];
  });
  return new Map(edited);
}

/** The selected tasks as the user names them. */
export function taskNamesOf({ retried, answered, unblocked }: RetrySelection): string[] {
  return [...retried, ...answered, ...unblocked].map(({ address }) => address.slice(1));
}

function isAsking({ question, ending }: Readonly<TaskFacts>): boolean {
  return question !== undefined && !ending;
}

function noSuchTask(name: string, hint: string, hasEnded: boolean): MycoError {
  const ifNew = 'If it is new in the file, run the plan again, which repeats no ticked task.';
  return new MycoError('UsageInvalid', `This run has no task "${name}".`, { hint: hasEnded ? ifNew : hint });
}

function hasNotFailed(task: Readonly<TaskFacts>, otherHint: string): MycoError {
  const name = shellWord(task.address.slice(1));
  const restart = `To start it again in a live run, first \`myco cancel ${name}\`.`;
  const [state, hint] = isAsking(task)
    ? ['waits for an answer', `\`myco retry ${name} -p ANSWER\` gives it. ${restart}`]
    : [`is ${task.status}`, task.ending ? otherHint : `${otherHint} ${restart}`];
  return new MycoError('UsageInvalid', `${name} ${state}, and has not failed.`, { hint });
}

/** Opens the skipped tasks that an edit of the plan has freed from the failure that they waited for. */
export function reopenUnblocked(owner: Address, plan: ResolvedPlan, rollout: Rollout): void {
  const specs = rollout.state.specsOf(owner, plan.tasks);
  const all = specs.map(({ id }) => rollout.state.task(childOf(owner, id)));
  const unblocked = unblockedBy([], specs, all).filter(({ status }) => status === 'skipped');
  recordRetries({ retried: [], unblocked, answered: [] }, {}, rollout);
}

function unblockedBy(
  retried: Readonly<TaskFacts>[],
  specs: TaskSpec[],
  all: Readonly<TaskFacts>[],
): Readonly<TaskFacts>[] {
  const graph = new PlanState(specs);
  const stillFailed = all.filter((task) => mayBeRetried(task) && !retried.includes(task));
  const stillBlocked = new Set(stillFailed.flatMap(({ id }) => graph.tasksBehind(id).map((task) => task.id)));
  const neverRan = ({ ending }: TaskFacts): boolean =>
    ending?.status === 'skipped' || (ending?.status === 'pending' && !ending.postponed);
  return all.filter((task) => neverRan(task) && !stillBlocked.has(task.id));
}

/** If a task's nested plan ended on a question, the failed nested tasks among `names`, as paths within that plan. Otherwise undefined. */
function nestedRetries(task: Readonly<TaskFacts>, names: string[], state: SessionState): string[] | undefined {
  const failed = [...state.tasks.values()].filter(
    ({ address, status }) => status === 'failed' && address !== task.address && isWithin(address, task.address),
  );
  const isPlanOver = state.plans.get(task.address)?.ending !== undefined;
  if (!isPlanOver || isLeftToWorker(task) || failed.every(({ question }) => question === undefined)) return undefined;
  const named = failed.filter(({ address }) => names.includes(address) || names.includes(address.slice(1)));
  return named.map(({ address }) => address.slice(task.address.length + 1));
}

/** Records the retries. `model` must have been resolved. `isAnswered` says that the user's message reaches the tasks another way. */
export function recordRetries(
  { retried, unblocked, answered, editedModels }: RetrySelection,
  request: RetryRequest & { isAnswered?: boolean },
  rollout: Rollout,
): void {
  const { prompt, effort, fresh, isAnswered = Boolean(prompt) } = request;
  for (const task of retried) {
    const { address, question, ending } = task;
    const model = request.model ?? editedModels?.get(task.id);
    const keepsTranscript = question !== undefined && !fresh && !model;
    const nested = fresh ? undefined : nestedRetries(task, request.tasks ?? [], rollout.state);
    const failure = !nested && ending?.error && accountOf(task, ending.error);
    const account =
      paragraphs(!keepsTranscript && failure, question !== undefined && !isAnswered && NO_ANSWER) || undefined;
    // The message goes first, so that a crash cannot leave the retry without it.
    if (prompt) putSteer(rollout, address, prompt);
    const kept = { earlier: earlierWorkOf(task), keepsWork: !fresh, keepsTranscript, nested };
    recordUserRetry(address, { cause: 'user', model, effort, account, ...kept }, rollout);
  }
  if (prompt) for (const { address } of answered) putSteer(rollout, address, prompt);
  for (const task of unblocked)
    recordUserRetry(task.address, { cause: 'user', earlier: earlierWorkOf(task), keepsWork: true }, rollout);
}
