import { childOf, type Address } from '../../core/address.ts';
import { MycoError, type ErrorInfo } from '../../core/errors.ts';
import type { CommandContext } from '../plan-commands.ts';
import { isPerTask, gatesOfPlan, type MergeGate, type GateSet } from './merge-gate.ts';
import { commitsIn, rebase, type Commit, type Renamed } from '../../git/rewrite.ts';
import { gatesOf, type TaskRef, type WorkspaceOptions } from '../workspace.ts';
import type { PlanRepo } from '../worktree/worktree.ts';

/** A task that is on the integration branch, with the commit that marks it. */
export interface MergedTask extends Pick<TaskRef, 'address' | 'after' | 'verify'> {
  commit: string;
  /** For its own gate. */
  context: CommandContext;
}

/** The integration branch without the work that fails in a fresh checkout. */
export interface Remainder {
  tip: string;
  renamed: Renamed;
  /** The tasks that are to run again, most of them because they have been taken off it. */
  takenBack: Address[];
  /** Those of them that broke it. The others were built on their work, or waited for it. */
  culprits: { task: Address; error: ErrorInfo }[];
}

/** One commit on the first-parent line of the branch, and the tasks that it brings in. */
interface Step {
  commit: Commit;
  tasks: MergedTask[];
}

export interface FreshCheckDeps {
  project: PlanRepo;
  mergeGate: MergeGate;
  base: string;
  tasks: MergedTask[];
  context: CommandContext;
  signal: AbortSignal;
}

/**
 * Runs `setup` and the gates in a fresh checkout, where old build output cannot make them pass. If they fail, it finds the task that
 * broke them and takes that off the branch, until what is left passes. It makes commits, but moves no ref and records no move.
 */
export class FreshCheck {
  constructor(private readonly deps: FreshCheckDeps) {}

  async run(tip: string): Promise<Remainder> {
    const { tasks, base } = this.deps;
    if (tip === base) await this.#refuseIfBaseFailsToo(this.#sharedTrial());
    const remainder: Remainder = { tip, renamed: new Map(), takenBack: [], culprits: [] };
    for (;;) {
      const left = tasks.filter(({ address }) => !remainder.takenBack.includes(address));
      const steps = await this.#stepsTo(remainder.tip, left, remainder.renamed);
      const broken = (await this.#breakerOfPlanGate(steps)) ?? (await this.#breakerOfOwnGate(steps));
      if (!broken) return remainder;
      remainder.culprits.push(
        ...broken.step.tasks.slice(0, 1).map(({ address: task }) => ({ task, error: broken.error })),
      );
      await this.#takeOff(broken.step, steps, remainder);
    }
  }

  /** How a commit fails the plan's gate, or a task's own gate that passes on the `earlier` commit. */
  async failureOn(commit: string, earlier: string | undefined): Promise<ErrorInfo | undefined> {
    const { project, tasks, context } = this.deps;
    const withTree = async (id: string): Promise<Pick<Commit, 'id' | 'tree'>> => ({
      id,
      tree: await project.repository.treeOf(id),
    });
    const now = await withTree(commit);
    const planError = await this.#prove(now, gatesOfPlan(project.rules, context));
    if (planError || !earlier) return planError;
    for (const gateSet of tasks.flatMap((task) => this.#ownTrial(task) ?? [])) {
      const error = await this.#prove(now, gateSet);
      if (error && !(await this.#prove(await withTree(earlier), gateSet))) return error;
    }
    return undefined;
  }

  /** The plan's gate, unless that is a different one for each task. */
  #sharedTrial(): GateSet {
    const { context, gates } = gatesOfPlan(this.deps.project.rules, this.deps.context);
    return { context, gates: gates.filter(({ command }) => !isPerTask(command)) };
  }

  #ownTrial(task: MergedTask): GateSet | undefined {
    const { rules } = this.deps.project;
    const { context } = task;
    const commands = gatesOf(rules, task).filter((command) => command !== rules.verify || isPerTask(command));
    return commands.length > 0 ? { context, gates: commands.map((command) => ({ command, context })) } : undefined;
  }

  /** Finds, by bisection, the first step that fails the plan's gate. */
  async #breakerOfPlanGate(steps: Step[]): Promise<{ step: Step; error: ErrorInfo } | undefined> {
    const gateSet = this.#sharedTrial();
    let [good, bad] = [-1, steps.length - 1];
    let step = steps[bad];
    let error = step && (await this.#prove(step.commit, gateSet));
    if (!step || !error) return undefined;
    while (bad - good > 1) {
      const middle = Math.floor((good + bad) / 2);
      const candidate: Step = steps[middle] ?? step;
      const failure = await this.#prove(candidate.commit, gateSet);
      if (failure) [bad, step, error] = [middle, candidate, failure];
      else good = middle;
    }
    if (bad === 0) await this.#refuseIfBaseFailsToo(gateSet);
    return { step, error };
  }

  /** A later task may rightly undo what a task's own gate looks for, so that counts only if it fails on the task's own commit too. */
  async #breakerOfOwnGate(steps: Step[]): Promise<{ step: Step; error: ErrorInfo } | undefined> {
    const tip = steps.at(-1)?.commit;
    for (const step of steps) {
      for (const task of step.tasks) {
        const gateSet = this.#ownTrial(task);
        const error = tip && gateSet && (await this.#prove(tip, gateSet)) && (await this.#prove(step.commit, gateSet));
        if (error) return { step, error };
      }
    }
    return undefined;
  }

  /** The base passed when the run began. If it fails now, the world has changed, and no task is to blame. */
  async #refuseIfBaseFailsToo(gateSet: GateSet): Promise<void> {
    const { project, mergeGate, base } = this.deps;
    if (project.rollout.state.plans.get(project.owner)?.checked?.error) return;
    mergeGate.forgetAll();
    const error = await this.#prove({ id: base, tree: await project.repository.treeOf(base) }, gateSet);
    if (!error) return;
    const message = `The work has not landed, because even the commit that it began from now fails in a fresh checkout. ${error.message}`;
    throw new MycoError('LandingBlocked', message, { hint: 'Mend what it reports.', output: error.output });
  }

  /** With it go the tasks that are `after` it. If the others cannot do without it either, all that came later goes. */
  async #takeOff(broken: Step, steps: Step[], remainder: Remainder): Promise<void> {
    const later = steps.slice(steps.indexOf(broken));
    const doomed = [broken];
    const isDoomed = (task: Address): boolean =>
      doomed.some(({ tasks }) => tasks.some(({ address }) => address === task));
    for (const step of later.slice(1)) if (step.tasks.some(({ after }) => after.some(isDoomed))) doomed.push(step);

    const rest = await this.#without(doomed, remainder);
    remainder.takenBack.push(...(rest ? doomed : later).flatMap(({ tasks }) => tasks.map(({ address }) => address)));
    Object.assign(remainder, rest ?? { tip: broken.commit.parents[0] });
  }

  /** Undefined if what is left conflicts. The latest goes first, so that the others keep their ids until it is their turn. */
  async #without(steps: Step[], { tip, renamed }: Remainder): Promise<Pick<Remainder, 'tip' | 'renamed'> | undefined> {
    let rest = { tip, renamed };
    for (const { commit } of steps.toReversed()) {
      const rebased = await rebase(this.deps.project.repository, {
        from: commit.id,
        onto: commit.parents[0] ?? '',
        tip: rest.tip,
      });
      if ('conflicts' in rebased) return undefined;
      const earlier = [...rest.renamed].map(([first, last]) => [first, rebased.renamed.get(last) ?? last] as const);
      rest = { tip: rebased.tip, renamed: new Map([...rebased.renamed, ...earlier]) };
    }
    return rest;
  }

  /** The oldest first. A step's own task comes before any held work that it brings in. */
  async #stepsTo(tip: string, tasks: MergedTask[], renamed: Renamed): Promise<Step[]> {
    const { project, base } = this.deps;
    const commits = new Map(
      (await commitsIn(project.repository, [`${base}..${tip}`])).map((commit) => [commit.id, commit]),
    );
    const taskByCommit = new Map(tasks.map((task) => [renamed.get(task.commit) ?? task.commit, task]));
    const line: Commit[] = [];
    for (let commit = commits.get(tip); commit; commit = commits.get(commit.parents[0] ?? '')) line.push(commit);
    return line.reverse().map((commit) => {
      const brought = new Set([commit.id]);
      for (const id of brought) {
        for (const parent of commits.get(id)?.parents ?? []) if (commits.has(parent)) brought.add(parent);
        commits.delete(id);
      }
      return { commit, tasks: [...brought].flatMap((id) => taskByCommit.get(id) ?? []) };
    });
  }

  #prove({ id: commit, tree }: Pick<Commit, 'id' | 'tree'>, gateSet: GateSet): Promise<ErrorInfo | undefined> {
    return this.deps.mergeGate.verify({ commit, tree }, gateSet, 'fresh', this.deps.signal);
  }
}

export function mergedTasksOf(
  { owner, tasks, rollout, hostPool }: WorkspaceOptions,
  context: CommandContext,
): MergedTask[] {
  return tasks.flatMap(({ id, after, verify, hosts = [] }) => {
    const { address, status, mergedAs: commit } = rollout.state.task(childOf(owner, id));
    if (status !== 'done' || !commit) return [];
    const host = hosts.length === 1 ? hostPool.get(hosts[0]) : undefined;
    const own = { ...context, task: address, host, env: { ...context.env, MYCO_TASK: id } };
    return { address, commit, verify, after: after.map((other) => childOf(owner, other)), context: own };
  });
}
