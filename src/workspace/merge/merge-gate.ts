import { posix } from 'node:path';
import type { ErrorInfo } from '../../core/errors.ts';
import { LOCAL, type Host } from '../../hosts/host.ts';
import { NO_GATE, NO_SETUP } from '../../plan/plan.ts';
import type { CommandContext } from '../plan-commands.ts';
import type { HostRepos } from '../host-repos.ts';
import { gatesOf, type TaskRef, type Rules } from '../workspace.ts';
import type { PlanRepo } from '../plan-repo.ts';
import { Worktree, type KeptWorktree } from '../worktree/worktree.ts';

export const MERGE_GATE_FOLDER = 'merged';

/** A command, and on whose behalf it runs. */
export interface Gate {
  command: string;
  context: CommandContext;
}

/** The gates that a commit must pass, and the context in which `setup` runs for them. */
export interface GateSet {
  gates: Gate[];
  context: CommandContext;
}

/** A commit to verify. Gate results are cached by its tree. */
export interface Candidate {
  commit: string;
  tree: string;
}

/** A `fresh` checkout is like a new clone. A `warm` checkout keeps the ignored files of earlier gates, and so is quicker. */
export type Freshness = 'fresh' | 'warm';

interface Checkout {
  worktree: Worktree;
  /** The commit that the worktree was created at. Undefined once the worktree has moved to another commit, since it is then no longer fresh. */
  madeFor: string | undefined;
}

/** Verifies merged commits in a checkout that no worker has touched, one on each host, so that no gate relies on a worker's ignored files. */
export class MergeGate {
  readonly #checkouts = new Map<Host, Checkout>();
  readonly #passed = new Map<string, Freshness>();
  /** The cached gate failures. They are kept only while one batch is bisected, since a gate may fail by chance. */
  readonly #failed = new Map<string, { error: ErrorInfo; freshness: Freshness }>();

  constructor(
    private readonly project: PlanRepo,
    private readonly hostRepos: HostRepos,
    private readonly branch: string,
    private readonly folderName = MERGE_GATE_FOLDER,
  ) {}

  /** Runs `setup` if needed, and each gate that has no cached result for this tree. Resolves with the first failure. */
  async verify(
    candidate: Candidate,
    { gates, context }: GateSet,
    freshness: Freshness,
    signal: AbortSignal,
  ): Promise<ErrorInfo | undefined> {
    const isFreshEnough = (known: Freshness | undefined): boolean => known === 'fresh' || known === freshness;
    const due = gates.filter((gate) => !isFreshEnough(this.#passed.get(cacheKey(candidate, gate))));
    const failures = due.map((gate) => this.#failed.get(cacheKey(candidate, gate)));
    const known = failures.find((each) => isFreshEnough(each?.freshness));
    if (known) return known.error;
    const { setup = NO_SETUP } = this.project.rules;
    if (due.length === 0 && (gates.length > 0 || setup === NO_SETUP)) return undefined;

    for (const wanted of new Set((due.length > 0 ? due : [{ context }]).map((gate) => gate.context.host))) {
      const host = wanted ?? (await this.hostRepos.anyHost(signal));
      const error = await this.inCheckout(host, candidate.commit, freshness, async (worktree, actual) => {
        const setupError = await worktree.setup.run(context, signal);
        if (setupError) return setupError;
        for (const gate of due.filter((each) => each.context.host === wanted)) {
          const gateError = await worktree.gate([gate.command], gate.context, signal);
          if (gateError) {
            this.#failed.set(cacheKey(candidate, gate), { error: gateError, freshness: actual });
            return gateError;
          }
          this.#passed.set(cacheKey(candidate, gate), actual);
        }
        return undefined;
      });
      if (error) return error;
    }
    return undefined;
  }

  /** Moves the host's checkout to `commit` and calls `use`, which is told whether the checkout is really fresh or warm. */
  async inCheckout<T>(
    host: Host,
    commit: string,
    freshness: Freshness,
    use: (worktree: Worktree, actual: Freshness) => Promise<T>,
  ): Promise<T> {
    const hostRepo = await this.hostRepos.on(host);
    // The checkout is cached again only if nothing throws, since a git that was killed there may have left it in any state.
    const kept = this.#checkouts.get(host);
    this.#checkouts.delete(host);
    const isUsable = kept?.worktree.project === hostRepo && (freshness === 'warm' || kept.madeFor === commit);
    if (isUsable) await kept.worktree.reset(commit);
    const folder = posix.join(hostRepo.scratch, this.folderName);
    const checkout = isUsable
      ? { worktree: kept.worktree, madeFor: kept.madeFor === commit ? commit : undefined }
      : { worktree: await Worktree.create(hostRepo, folder, this.branch, commit), madeFor: commit };
    const result = await use(checkout.worktree, checkout.madeFor ? 'fresh' : 'warm');
    this.#checkouts.set(host, checkout);
    return result;
  }

  /** Describes the checkout in which this host gates merged work, if it has one, so that a later session can `adopt` it. */
  keep(host: Host): KeptWorktree | undefined {
    return this.#checkouts.get(host)?.worktree.keep();
  }

  async adopt(host: Host, kept: KeptWorktree): Promise<void> {
    const worktree = await Worktree.adopt(await this.hostRepos.on(host), kept);
    this.#checkouts.set(host, { worktree, madeFor: undefined });
  }

  /** Caches a pass for gates that have passed on this tree in an equally clean checkout, so that they do not run again. */
  trust(candidate: Candidate, gates: Gate[], freshness: Freshness): void {
    for (const key of gates.map((gate) => cacheKey(candidate, gate)))
      if (this.#passed.get(key) !== 'fresh') this.#passed.set(key, freshness);
  }

  forgetFailures(): void {
    this.#failed.clear();
  }

  /** Drops all cached results and checkouts, so that the next gates really run. */
  forgetAll(): void {
    for (const known of [this.#passed, this.#failed, this.#checkouts]) known.clear();
  }

  /** The ignored paths in the host's checkout, which only `setup` and the gates can have made. */
  async ignoredPaths(host: Host): Promise<string[]> {
    const { worktree } = this.#checkouts.get(host) ?? {};
    return worktree?.project === (await this.hostRepos.on(host)) ? worktree.ignoredPaths() : [];
  }
}

/** The distinct gates of a batch of tasks. The plan's gate is included even for a task with `verify: none`. */
export function gatesOfBatch(rules: Rules, tasks: TaskRef[]): GateSet {
  const contextOf = ({ address: task, env, host }: TaskRef): CommandContext => ({ stage: 'merged', task, env, host });
  const [first] = tasks;
  const addresses = tasks.map(({ address }) => address);
  const ofBatch: CommandContext = { stage: 'merged', tasks: addresses, env: first?.env ?? {}, host: first?.host };
  const context = first && tasks.length === 1 ? contextOf(first) : ofBatch;
  const gates = new Map<string, Gate>();
  for (const task of tasks) {
    for (const command of gatesOf(rules, task.verify === NO_GATE ? {} : task)) {
      const isShared = command === rules.verify && !isPerTask(command);
      const scope = isPerTask(command) ? task.address : isShared ? '' : task.host.name;
      gates.set(`${scope} ${command}`, { command, context: isShared ? context : contextOf(task) });
    }
  }
  return { context, gates: [...gates.values()] };
}

/** The plan's gate, for a commit that belongs to no single task. */
export function gatesOfPlan(rules: Rules, context: CommandContext): GateSet {
  return { context, gates: gatesOf(rules, {}).map((command) => ({ command, context })) };
}

/** Whether a command reads MYCO_TASK, and so counts as a different gate for each task. */
export function isPerTask(command: string): boolean {
  return command.includes('MYCO_TASK');
}

function cacheKey({ tree }: Candidate, { command, context }: Gate): string {
  return [tree, command, isPerTask(command) ? context.task : '', context.host?.name ?? LOCAL].join('\0');
}
