import { childOf, type Address } from '../../core/address.ts';
import { MycoError, type ErrorInfo } from '../../core/errors.ts';
import type { CommandContext } from '../plan-commands.ts';
import { isPerTask, gatesOfPlan, type MergeGate, type GateSet } from './merge-gate.ts';
import { commitsIn, rebase, type Commit, type RewrittenIds } from '../../git/rewrite.ts';
import { gatesOf, tasksIn, type TaskRef, type WorkspaceOptions, type FreshCheckResult } from '../workspace.ts';
import type { PlanRepo } from '../plan-repo.ts';

/** A task that is on the integration branch, with its task commit. */
export interface MergedTask extends Pick<TaskRef, 'address' | 'after' | 'verify'> {
  commit: string;
  /** The context in which the task's own gate runs. */
  context: CommandContext;
}

/** One step in a run's merged history: a first-parent commit of the integration branch, and the tasks that it adds. */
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
 * The fresh check: runs `setup` and the gates in a fresh checkout, where old build output cannot make them pass. On a failure it finds
 * the task at fault and rebases its work away, until the rest passes. It makes commits, but moves no branch and writes no record of one.
 */
export class FreshCheck {
  constructor(private readonly deps: FreshCheckDeps) {}

  async run(tip: string): Promise<FreshCheckResult> {
    const { tasks, base } = this.deps;
    if (tip === base) await this.#throwIfBaseFails(this.#sharedGates());
    const remainder: FreshCheckResult = { tip, renamed: new Map(), takenBack: [], culprits: [] };
    for (;;) {
      const left = tasks.filter(({ address }) => !remainder.takenBack.includes(address));
      const steps = await this.#stepsTo(remainder.tip, left, remainder.renamed);
      const broken = (await this.#bisectPlanGate(steps)) ?? (await this.#findOwnGateFailure(steps));
      if (!broken) return remainder;
      const [culprit] = broken.step.tasks;
      if (culprit) remainder.culprits.push({ task: culprit.address, error: broken.error });
      await this.#takeOff(broken.step, steps, remainder);
    }
  }

  /** Verifies `commit`. Resolves with a failure of the plan's gate, or of a task's own gate that still passes on `earlier`. */
  async failureOn(commit: string, earlier: string | undefined): Promise<ErrorInfo | undefined> {
    const { project, tasks, context } = this.deps;
    const planError = await this.#verify({ id: commit }, gatesOfPlan(project.rules, context));
    if (planError || !earlier) return planError;
    for (const gateSet of tasks.flatMap((task) => this.#ownGates(task) ?? [])) {
      const error = await this.#verify({ id: commit }, gateSet);
      if (error && !(await this.#verify({ id: earlier }, gateSet))) return error;
    }
    return undefined;
  }

  /** The plan's gate, unless it uses MYCO_TASK and so has to run once for each task. */
  #sharedGates(): GateSet {
    const { context, gates } = gatesOfPlan(this.deps.project.rules, this.deps.context);
    return { context, gates: gates.filter(({ command }) => !isPerTask(command)) };
  }

  #ownGates(task: MergedTask): GateSet | undefined {
    const { rules } = this.deps.project;
    const { context } = task;
    const commands = gatesOf(rules, task).filter((command) => command !== rules.verify || isPerTask(command));
    return commands.length > 0 ? { context, gates: commands.map((command) => ({ command, context })) } : undefined;
  }

  /** Finds, by bisection, the first step that fails the plan's gate. */
  async #bisectPlanGate(steps: Step[]): Promise<{ step: Step; error: ErrorInfo } | undefined> {
    const gateSet = this.#sharedGates();
    let [good, bad] = [-1, steps.length - 1];
    let step = steps[bad];
    let error = step && (await this.#verify(step.commit, gateSet));
    if (!step || !error) return undefined;
    while (bad - good > 1) {
      const middle = Math.floor((good + bad) / 2);
      const candidate: Step = steps[middle] ?? step;
      const failure = await this.#verify(candidate.commit, gateSet);
      if (failure) [bad, step, error] = [middle, candidate, failure];
      else good = middle;
    }
    if (bad === 0) await this.#throwIfBaseFails(gateSet);
    return { step, error };
  }

  /**
   * Finds a step whose task's own gate fails both on the tip and on that step. Failing on the tip alone is not
   * enough, since a later task may rightly undo what the gate looks for.
   */
  async #findOwnGateFailure(steps: Step[]): Promise<{ step: Step; error: ErrorInfo } | undefined> {
    const tip = steps.at(-1)?.commit;
    for (const step of steps) {
      for (const task of step.tasks) {
        const gateSet = this.#ownGates(task);
        const error =
          tip && gateSet && (await this.#verify(tip, gateSet)) && (await this.#verify(step.commit, gateSet));
        if (error) return { step, error };
      }
    }
    return undefined;
  }

  /** Throws if the base, which passed when the run began, fails now. The environment has then changed, and no task is to blame. */
  async #throwIfBaseFails(gateSet: GateSet): Promise<void> {
    const { project, mergeGate, base } = this.deps;
    if (project.rollout.state.plans.get(project.owner)?.checked?.error) return;
    mergeGate.forgetAll();
    const error = await this.#verify({ id: base }, gateSet);
    if (!error) return;
    const message = `The work has not landed, because even the commit that it began from now fails in a fresh checkout. ${error.message}`;
    throw new MycoError('LandingBlocked', message, { hint: 'Fix what it reports.', output: error.output });
  }

  /** Takes the `broken` step and its dependents off the branch. If the remaining steps then conflict, every later step goes too. */
  async #takeOff(broken: Step, steps: Step[], remainder: FreshCheckResult): Promise<void> {
    const later = steps.slice(steps.indexOf(broken));
    const dropped = [broken];
    const isDropped = (task: Address): boolean =>
      dropped.some(({ tasks }) => tasks.some(({ address }) => address === task));
    for (const step of later.slice(1)) if (step.tasks.some(({ after }) => after.some(isDropped))) dropped.push(step);

    const rest = await this.#rebaseWithout(dropped, remainder);
    remainder.takenBack.push(...(rest ? dropped : later).flatMap(({ tasks }) => tasks.map(({ address }) => address)));
    Object.assign(remainder, rest ?? { tip: broken.commit.parents[0] });
  }

  /** Rebases `steps` out of the branch, or resolves with undefined on a conflict. Goes newest first, so that the older ids stay valid. */
  async #rebaseWithout(
    steps: Step[],
    { tip, renamed }: FreshCheckResult,
  ): Promise<Pick<FreshCheckResult, 'tip' | 'renamed'> | undefined> {
    let rest = { tip, renamed };
    for (const { commit } of steps.toReversed()) {
      const move = { from: commit.id, onto: commit.parents[0] ?? '', tip: rest.tip };
      const rebased = await rebase(this.deps.project.repository, move);
      if ('conflicts' in rebased) return undefined;
      const earlier = [...rest.renamed].map(([first, last]) => [first, rebased.renamed.get(last) ?? last] as const);
      rest = { tip: rebased.tip, renamed: new Map([...rebased.renamed, ...earlier]) };
    }
    return rest;
  }

  /** The steps from the base to `tip`, oldest first. A step's own task comes before any held work that the step brings in. */
  async #stepsTo(tip: string, tasks: MergedTask[], renamed: RewrittenIds): Promise<Step[]> {
    const { project, base } = this.deps;
    const all = await commitsIn(project.repository, [`${base}..${tip}`]);
    const commits = new Map(all.map((commit) => [commit.id, commit]));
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

  async #verify({ id, tree }: { id: string; tree?: string }, gateSet: GateSet): Promise<ErrorInfo | undefined> {
    const { mergeGate, project, signal } = this.deps;
    const candidate = { commit: id, tree: tree ?? (await project.repository.treeOf(id)) };
    return mergeGate.verify(candidate, gateSet, 'fresh', signal);
  }
}

export function mergedTasksOf(options: WorkspaceOptions, context: CommandContext): MergedTask[] {
  const { owner, rollout, hostPool } = options;
  return tasksIn(options).flatMap(({ id, after, verify, hosts = [] }) => {
    const { address, status, mergedAs: commit } = rollout.state.task(childOf(owner, id));
    if (status !== 'done' || !commit) return [];
    const host = hosts.length === 1 ? hostPool.get(hosts[0]) : undefined;
    const own = { ...context, task: address, host, env: { ...context.env, MYCO_TASK: id } };
    return { address, commit, verify, after: after.map((other) => childOf(owner, other)), context: own };
  });
}
