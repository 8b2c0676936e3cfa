/* Follows the user's edits to the file of a plan that is running. */

import { childOf, type Address } from '../core/address.ts';
import { expectedMessage, MycoError } from '../core/errors.ts';
import { Semaphore } from '../core/semaphore.ts';
import { someOf } from '../core/text.ts';
import { mayBeRetried, needsOf } from '../rollout/plan-facts.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { findRetitled, refuseIfCycle, refuseIfRenumbered } from './edit-checks.ts';
import type { TaskClaim } from './land-once/task-claims.ts';
import { readPlanFile, stampOf, type PlanFile } from './plan-file.ts';
import { recordPlanChange } from './records.ts';
import { resolvePlan, type ResolveContext } from './resolve-plan.ts';
import { reopenUnblocked } from './retry-tasks.ts';
import type { TaskAgents } from './task-agents.ts';

const POLL_MS = 1000;
/** Keys of a resolved task that can change without an edit of the task. */
const NOT_EDITED = ['key', 'asked', 'name', 'landedBefore', 'earlierReports'];

export interface PlanEditsDeps {
  owner: Address;
  plan: ResolvedPlan;
  rollout: Rollout;
  agents: Pick<TaskAgents, 'prepareEdited' | 'respawn'>;
  context: Omit<ResolveContext, 'warn'>;
  claim?: TaskClaim;
  /** If set, an edit changes nothing, and the user is warned with this sentence. */
  whyNotFollowed?: string;
}

/** What the plan's scheduler is asked and told. */
export interface EditListener {
  hasBegun: (id: string) => boolean;
  onChange: () => void;
}

export class PlanEdits {
  readonly #mutex = new Semaphore();
  /** By path, what `stampOf` gave for the plan's file and each plan that it includes, when they were last read. */
  readonly #stamps: Map<string, string | undefined>;
  #listener: EditListener | undefined;
  /** The tasks of the file, in its order, as they were when its edits were last applied. */
  #listed: ResolvedPlan['listed'];
  /** The tasks whose edits were not applied when the file was last read, because the tasks had already begun. */
  #late: string[] = [];
  /** By id, the edit of each task that the user has been told came too late. */
  #warnedOf = new Map<string, string | undefined>();

  constructor(private readonly deps: PlanEditsDeps) {
    this.#stamps = new Map(stampsIn(deps.plan));
    this.#listed = deps.rollout.state.plans.get(deps.owner)?.started.tasks ?? deps.plan.listed;
  }

  /** Whether a plan file has been saved since it was last read, or a task whose edit came too late has failed and so can now take it. */
  get isStale(): boolean {
    const { owner, rollout } = this.deps;
    if (this.#late.some((id) => mayBeRetried(rollout.state.task(childOf(owner, id))))) return true;
    return [...this.#stamps].some(([path, stamp]) => stampOf(path) !== stamp);
  }

  /** Looks at the file every second, until the returned function is called. */
  follow(listener: EditListener, onFault: (error: unknown) => void): () => void {
    this.#listener = listener;
    const timer = setInterval(() => void this.catchUp().catch(onFault), POLL_MS);
    return () => {
      clearInterval(timer);
      this.#listener = undefined;
    };
  }

  /** Looks at the file once, for a scheduler that does not `follow` it. */
  async lookOnce(listener: EditListener): Promise<void> {
    this.#listener = listener;
    await this.catchUp().finally(() => (this.#listener = undefined));
  }

  /** Applies the file if it has changed since the last look. A file that cannot be used changes nothing. */
  catchUp(): Promise<void> {
    const { plan, rollout } = this.deps;
    return this.#mutex.run(async () => {
      if (!this.isStale || !this.#listener) return;
      for (const path of this.#stamps.keys()) this.#stamps.set(path, stampOf(path));
      this.#late = [];
      await this.#apply().catch((error: unknown) =>
        rollout.warn(
          `${plan.name} has changed, but the run goes on with the tasks that it had. ${expectedMessage(error)}`,
        ),
      );
    });
  }

  async #apply(): Promise<void> {
    const { owner, plan, rollout, agents, claim, whyNotFollowed } = this.deps;
    const { state } = rollout;
    const { edited, ticked, warnings } = await this.#read();
    for (const [path, stamp] of stampsIn(edited)) if (!this.#stamps.has(path)) this.#stamps.set(path, stamp);
    const { fixTasks = [] } = state.plans.get(owner) ?? {};
    const written = state.writtenSpecsOf(owner, plan.tasks);
    const isOpen = (id: string): boolean => state.tasks.get(childOf(owner, id))?.open ?? false;
    const differs = (spec: TaskSpec): boolean =>
      !isOpen(spec.id) || this.#textOf(spec) !== this.#textOf(written.get(spec.id));
    const ids = new Set(edited.listed.map(({ id }) => id));
    const toRun = new Set(edited.tasks.map(({ id }) => id));
    const gone = [...written.keys()].filter((id) => isOpen(id) && !toRun.has(id) && !fixTasks.includes(id));
    const wanted = edited.tasks.filter((spec) => !ticked.has(spec.id) && differs(spec));
    if (edited.context.trim() !== plan.context.trim())
      rollout.warnOnce(
        `The settings of ${plan.name}, and its text outside the tasks, stay as they were when the run began.`,
      );
    if (whyNotFollowed) {
      const names = someOf([...wanted.map(({ id }) => id), ...gone]);
      if (wanted.length + gone.length > 0)
        rollout.warnOnce(
          `The edit of ${names} in ${plan.name} is not followed. ${whyNotFollowed} Run the plan again afterwards for what is still open.`,
        );
      return;
    }
    await agents.prepareEdited(wanted);
    if (wanted.length > 0) await claim?.add({ listed: edited.listed, tasks: wanted });

    // Nothing is awaited from here on, so no task can begin in between.
    const late = [...wanted.map(({ id }) => id), ...gone].filter((id) => this.#hasBegun(id));
    const settled = this.#listed.filter(({ id, state: was }) => was === 'done' || this.#hasBegun(id));
    refuseIfRenumbered(settled, this.#listed, edited.listed);
    const vanished = settled.flatMap(({ id }) => (ids.has(id) ? [] : id));
    const retitled = findRetitled(this.#listed, edited.listed, vanished);
    for (const [id, old] of retitled)
      rollout.warnOnce(`${id} stands where ${old} stood, and is taken for it. If it is a new task, give it an id.`);
    const put = wanted.filter(({ id }) => !late.includes(id) && !retitled.has(id));
    const removed = gone.filter((id) => !late.includes(id));
    refuseIfCycle(edited.tasks, (id) => needsOf(state.tasks.get(childOf(owner, id)) ?? { retries: [] }));
    if (retitled.size === 0) this.#listed = edited.listed;
    this.#holdBack(late, wanted);
    if (!this.#listener || put.length + removed.length === 0) return;
    for (const warning of warnings) rollout.warnOnce(warning);
    const runs = (id: string): boolean => put.some((spec) => spec.id === id) || (isOpen(id) && !removed.includes(id));
    const specs = put.map((spec) => ({ ...spec, after: spec.after.filter(runs) }));
    for (const spec of specs) agents.respawn(spec);
    recordPlanChange(owner, specs, removed, edited, rollout);
    reopenUnblocked(owner, plan, rollout);
    this.#listener.onChange();
  }

  /** Keeps the edits that are `late` for when their tasks fail, and warns of each edit once. A late task that is not `wanted` was removed. */
  #holdBack(late: string[], wanted: TaskSpec[]): void {
    const texts = new Map(late.map((id) => [id, this.#textOf(wanted.find((spec) => spec.id === id))]));
    const news = late.filter((id) => !this.#warnedOf.has(id) || this.#warnedOf.get(id) !== texts.get(id));
    [this.#late, this.#warnedOf] = [late, texts];
    if (news.length > 0)
      this.deps.rollout.warn(
        `Your edit of ${someOf(news)} comes too late, since work on it has begun. \`myco steer\` reaches a worker, and a retry gets the edit.`,
      );
  }

  /** Resolves the file as the run resolved it at first. `ticked` has the ids that the file shows as done. */
  async #read(): Promise<{ edited: ResolvedPlan; ticked: Set<string>; warnings: string[] }> {
    const { plan, context } = this.deps;
    const { rules, attempts, hosts, agent, review, escalate, failFirst: fail_first = 'off', asked } = plan;
    const file = readPlanFile(plan.path, context, asked?.order);
    if (file.plan.dialect === 'document' && plan.listed.length > 1)
      throw new MycoError('PlanInvalid', 'It has no list of tasks any more.');
    const { tasks } = file.plan;
    const begun = this.#withProgress(file, plan, this.deps.owner);
    const pinned: PlanFile = { ...begun, plan: { ...begun.plan, file: plan.name, settings: {} } };
    const only = asked?.only?.filter((id) => tasks.some((task) => task.id === id));
    const warnings: string[] = [];
    const overrides = { ...asked, only, attempts, hosts };
    const defaults = { ...rules, agent, review, escalate, fail_first };
    const edited = await resolvePlan(pinned, overrides, defaults, {
      ...context,
      warn: (each) => void warnings.push(each),
    });
    return { edited, ticked: new Set(tasks.flatMap(({ id, done }) => (done ? id : []))), warnings };
  }

  /** Corrects `done` at any depth: a task that was done when the run began stays done, and one that has begun is open even if ticked. */
  #withProgress(file: PlanFile, first: ResolvedPlan | undefined, owner: Address): PlanFile {
    const doneBefore = new Set(first?.listed.filter(({ state }) => state === 'done').map(({ id }) => id));
    const tasks = file.plan.tasks.map((task) => ({
      ...task,
      done: doneBefore.has(task.id) || (task.done && !this.#hasBegun(task.id, owner)),
    }));
    const included = [...file.included].map(([id, inner]) => {
      const { subplan } = first?.tasks.find((task) => task.id === id) ?? {};
      return [
        id,
        this.#withProgress(inner, subplan?.path === inner.path ? subplan : undefined, childOf(owner, id)),
      ] as const;
    });
    return { ...file, plan: { ...file.plan, tasks }, included: new Map(included) };
  }

  #hasBegun(id: string, owner = this.deps.owner): boolean {
    const isScheduled = owner === this.deps.owner && Boolean(this.#listener?.hasBegun(id));
    const { status, started, ending } = this.deps.rollout.state.tasks.get(childOf(owner, id)) ?? {};
    return status === 'done' || (started !== undefined && !ending) || isScheduled;
  }

  /** The editable fields of a task, as text to compare. A model that was the session's default counts as the present default. */
  #textOf(spec: TaskSpec | undefined): string {
    const { state } = this.deps.rollout;
    return JSON.stringify(spec, (name, value: unknown) => {
      if (NOT_EDITED.includes(name)) return undefined;
      if (typeof value === 'string') return /model$/i.test(name) ? state.modelInPlaceOf(value) : value;
      const isRecord = typeof value === 'object' && value !== null && !Array.isArray(value);
      return isRecord ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b))) : value;
    });
  }
}

/** The stamp that the file of a plan, and of each plan that it includes, had when it was read. */
function stampsIn({ path, asked, tasks }: ResolvedPlan): [path: string, stamp: string | undefined][] {
  return [[path, asked?.stamp], ...tasks.flatMap(({ subplan }) => (subplan ? stampsIn(subplan) : []))];
}
