/* Follows the user's edits to the file of a plan that is running. */

import { childOf, type Address } from '../core/address.ts';
import { expectedMessage } from '../core/errors.ts';
import { Semaphore } from '../core/semaphore.ts';
import { someOf } from '../core/text.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { readPlanFile, stampOf, type PlanFile } from './plan-file.ts';
import { recordPlanChange } from './records.ts';
import { resolvePlan, type ResolveContext } from './resolve-plan.ts';
import type { TaskAgents } from './task-agents.ts';

const POLL_MS = 1000;
/** Keys of a resolved task that can change without an edit of the task. */
const NOT_EDITED = ['key', 'asked', 'name', 'landedBefore', 'earlierReports'];

export interface PlanEditsDeps {
  owner: Address;
  plan: ResolvedPlan;
  rollout: Rollout;
  agents: TaskAgents;
  context: Omit<ResolveContext, 'warn'>;
  onFault: (error: unknown) => void;
}

/** What the plan's scheduler is asked and told. */
export interface EditListener {
  hasBegun: (id: string) => boolean;
  onChange: () => void;
}

export class PlanEdits {
  readonly #mutex = new Semaphore();
  #stamp: string | undefined;
  #listener: EditListener | undefined;

  constructor(private readonly deps: PlanEditsDeps) {
    this.#stamp = deps.plan.asked?.stamp;
  }

  /** Looks at the file every second, until the returned function is called. */
  follow(listener: EditListener): () => void {
    this.#listener = listener;
    const timer = setInterval(() => void this.catchUp().catch(this.deps.onFault), POLL_MS);
    return () => {
      clearInterval(timer);
      this.#listener = undefined;
    };
  }

  /** Applies the file if it has changed since the last look. A file that cannot be used changes nothing. */
  catchUp(): Promise<void> {
    const { plan, rollout } = this.deps;
    return this.#mutex.run(async () => {
      const stamp = stampOf(plan.path);
      if (stamp === this.#stamp || !this.#listener) return;
      this.#stamp = stamp;
      await this.#apply().catch((error: unknown) =>
        rollout.warn(
          `${plan.name} has changed, but the run goes on with the tasks that it had. ${expectedMessage(error)}`,
        ),
      );
    });
  }

  async #apply(): Promise<void> {
    const { owner, plan, rollout, agents } = this.deps;
    const { state } = rollout;
    const { edited, warnings } = await this.#read();
    const { fixTasks = [], changed } = state.plans.get(owner) ?? {};
    // Edges that workers have added are left out, since the file cannot have them.
    const written = new Map([...plan.tasks.map((spec) => [spec.id, spec] as const), ...(changed ?? [])]);
    const isOpen = (id: string): boolean => state.tasks.get(childOf(owner, id))?.open ?? false;
    const differs = (spec: TaskSpec): boolean =>
      !isOpen(spec.id) || this.#textOf(spec) !== this.#textOf(written.get(spec.id));
    const ids = new Set(edited.tasks.map(({ id }) => id));
    const gone = [...written.keys()].filter((id) => isOpen(id) && !ids.has(id) && !fixTasks.includes(id));
    const wanted = edited.tasks.filter(differs);
    await agents.prepareEdited(wanted);

    // Nothing is awaited from here on, so no task can begin in between.
    const late = [...wanted.map(({ id }) => id), ...gone].filter((id) => this.#hasBegun(id));
    const isRenamed = this.#renamesOf(
      gone.filter((id) => late.includes(id)),
      edited,
      written,
    );
    const put = wanted.filter((spec) => !late.includes(spec.id) && !isRenamed(spec));
    const removed = gone.filter((id) => !late.includes(id));
    if (late.length > 0)
      rollout.warn(
        `Your edit of ${someOf(late)} comes too late, since work on it has begun. \`myco steer\` reaches a worker.`,
      );
    if (edited.context.trim() !== plan.context.trim())
      rollout.warnOnce(
        `Only the tasks of ${plan.name} are followed. Its settings and its other text stay as they were when the run began.`,
      );
    if (!this.#listener || put.length + removed.length === 0) return;
    for (const warning of warnings) rollout.warnOnce(warning);
    const runs = (id: string): boolean => put.some((spec) => spec.id === id) || (isOpen(id) && !removed.includes(id));
    const specs = put.map((spec) => ({ ...spec, after: spec.after.filter(runs) }));
    for (const spec of specs) agents.respawn(spec);
    recordPlanChange(owner, specs, removed, edited, rollout);
    this.#listener.onChange();
  }

  /** Resolves the file as the run resolved it at first. Tasks that were done by then count as done, and those that have begun as open. */
  async #read(): Promise<{ edited: ResolvedPlan; warnings: string[] }> {
    const { plan, context } = this.deps;
    const { rules, attempts, hosts, review, escalate, failFirst: fail_first = 'off', asked } = plan;
    const file = readPlanFile(plan.path, context.cwd, asked?.order);
    const doneBefore = new Set(plan.listed.filter(({ state }) => state === 'done').map(({ id }) => id));
    const tasks = file.plan.tasks.map((task) => ({
      ...task,
      done: doneBefore.has(task.id) || (task.done && !this.#hasBegun(task.id)),
    }));
    const pinned: PlanFile = { ...file, plan: { ...file.plan, file: plan.name, tasks, settings: {} } };
    const only = asked?.only?.filter((id) => tasks.some((task) => task.id === id));
    const warnings: string[] = [];
    const overrides = { ...asked, only, attempts, hosts };
    const defaults = { ...rules, review, escalate, fail_first };
    const edited = await resolvePlan(pinned, overrides, defaults, {
      ...context,
      warn: (each) => void warnings.push(each),
    });
    return { edited, warnings };
  }

  #hasBegun(id: string): boolean {
    const { owner, rollout } = this.deps;
    const { status, started, ending } = rollout.state.tasks.get(childOf(owner, id)) ?? {};
    return status === 'done' || (started !== undefined && !ending) || Boolean(this.#listener?.hasBegun(id));
  }

  /**
   * Where an id is made from a title or a position, an edit can give a task that has begun a new one. Such a task must not be done
   * twice. It is known by its title, or by standing where the old one stood.
   */
  #renamesOf(vanished: string[], edited: ResolvedPlan, written: Map<string, TaskSpec>): (spec: TaskSpec) => boolean {
    const { listed } = this.deps.plan;
    const begun = [...written.values()].filter(({ id }) => this.#hasBegun(id));
    const standsIn = (id: string): boolean =>
      vanished.includes(listed[edited.listed.findIndex((each) => each.id === id)]?.id ?? '');
    const hasLostItsTitle = (old: TaskSpec): boolean =>
      !edited.tasks.some(({ id, title }) => id === old.id && title === old.title);
    return ({ id, title }) =>
      (!written.has(id) && standsIn(id)) ||
      begun.some((old) => old.id !== id && old.title === title && hasLostItsTitle(old));
  }

  /** All of a task that the user can edit. A model that was the session's default is the same as the present default. */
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
