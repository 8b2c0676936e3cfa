import { posix } from 'node:path';
import type { ErrorInfo } from '../../core/errors.ts';
import { LOCAL, type Host } from '../../hosts/host.ts';
import { NO_GATE, NO_SETUP } from '../../plan/plan.ts';
import type { CommandContext } from '../plan-commands.ts';
import type { HostRepos } from '../host-repos.ts';
import { gatesOf, type TaskRef, type Rules } from '../workspace.ts';
import { Worktree, type PlanRepo } from '../worktree/worktree.ts';

export const MERGE_GATE_FOLDER = 'merged';

/** A command, and on whose behalf it runs. */
export interface Gate {
  command: string;
  context: CommandContext;
}

/** The gates that a commit is held to, and on whose behalf `setup` runs for them. */
export interface GateSet {
  gates: Gate[];
  context: CommandContext;
}

/** A commit, with its tree, which is all that a gate's verdict depends on. */
export interface Candidate {
  commit: string;
  tree: string;
}

/** A `fresh` checkout is as a new clone would be. A `warm` one keeps the ignored files of earlier gates, and so is quicker. */
export type Freshness = 'fresh' | 'warm';

interface Checkout {
  worktree: Worktree;
  /** The commit that it was made for, until it is moved to another. */
  madeFor: string | undefined;
}

/** On each machine, a checkout that no worker has touched, so that a gate which passes there leans on no worker's ignored files. */
export class MergeGate {
  readonly #checkouts = new Map<Host, Checkout>();
  readonly #passed = new Map<string, Freshness>();
  /** Kept only while one batch is bisected, since a gate may fail by chance. */
  readonly #failed = new Map<string, { error: ErrorInfo; freshness: Freshness }>();

  constructor(
    private readonly project: PlanRepo,
    private readonly hostRepos: HostRepos,
    private readonly branch: string,
  ) {}

  /** Runs `setup` if it is due, and those gates whose verdict on that tree is not known. Resolves with the first failure. */
  async verify(
    candidate: Candidate,
    { gates, context }: GateSet,
    freshness: Freshness,
    signal: AbortSignal,
  ): Promise<ErrorInfo | undefined> {
    const counts = (known: Freshness | undefined): boolean => known === 'fresh' || known === freshness;
    const due = gates.filter((gate) => !counts(this.#passed.get(keyOf(candidate, gate))));
    const known = due.map((gate) => this.#failed.get(keyOf(candidate, gate))).find((each) => counts(each?.freshness));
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
          if (gateError) this.#failed.set(keyOf(candidate, gate), { error: gateError, freshness: actual });
          if (gateError) return gateError;
          this.#passed.set(keyOf(candidate, gate), actual);
        }
        return undefined;
      });
      if (error) return error;
    }
    return undefined;
  }

  /** Puts the machine's checkout at `commit` for `use`, which is told how fresh it really is. */
  async inCheckout<T>(
    host: Host,
    commit: string,
    freshness: Freshness,
    use: (worktree: Worktree, actual: Freshness) => Promise<T>,
  ): Promise<T> {
    const hostRepo = await this.hostRepos.on(host);
    // It is kept only if nothing is thrown, since a git that was killed in it may have left it in any state.
    const kept = this.#checkouts.get(host);
    this.#checkouts.delete(host);
    const isUsable = kept?.worktree.project === hostRepo && (freshness === 'warm' || kept.madeFor === commit);
    if (isUsable) await kept.worktree.reset(commit);
    const folder = posix.join(hostRepo.scratch, MERGE_GATE_FOLDER);
    const checkout = isUsable
      ? { worktree: kept.worktree, madeFor: kept.madeFor === commit ? commit : undefined }
      : { worktree: await Worktree.create(hostRepo, folder, this.branch, commit), madeFor: commit };
    const result = await use(checkout.worktree, checkout.madeFor ? 'fresh' : 'warm');
    this.#checkouts.set(host, checkout);
    return result;
  }

  /** For gates that have passed on that tree somewhere as good as here. */
  trust(candidate: Candidate, gates: Gate[], freshness: Freshness): void {
    for (const key of gates.map((gate) => keyOf(candidate, gate)))
      if (this.#passed.get(key) !== 'fresh') this.#passed.set(key, freshness);
  }

  forgetFailures(): void {
    this.#failed.clear();
  }

  /** Makes the next gates run, whatever is known of them. */
  forgetAll(): void {
    for (const known of [this.#passed, this.#failed, this.#checkouts]) known.clear();
  }

  /** What `setup` and the gates make by themselves. */
  async ignoredPaths(host: Host): Promise<string[]> {
    const { worktree } = this.#checkouts.get(host) ?? {};
    return worktree?.project === (await this.hostRepos.on(host)) ? worktree.ignoredPaths() : [];
  }
}

/** Each distinct gate of these tasks, and the site of what is run for all of them. The plan's gate is run even for `verify: none`. */
export function gatesOfBatch(rules: Rules, jobs: TaskRef[]): GateSet {
  const sites = jobs.map(({ address, env, host }): Gate['context'] => ({
    stage: 'merged',
    task: address,
    env,
    host,
  }));
  const [only, ...others] = sites;
  const context =
    only && others.length === 0
      ? only
      : {
          stage: 'merged' as const,
          tasks: jobs.map(({ address }) => address),
          env: only?.env ?? {},
          host: only?.host,
        };
  const gates = new Map<string, Gate>();
  for (const [index, job] of jobs.entries()) {
    for (const command of gatesOf(rules, job.verify === NO_GATE ? {} : job)) {
      const isShared = command === rules.verify && !isPerTask(command);
      const whose = isPerTask(command) ? job.address : isShared ? '' : job.host.name;
      gates.set(`${whose} ${command}`, {
        command,
        context: isShared ? context : (sites[index] ?? context),
      });
    }
  }
  return { context, gates: [...gates.values()] };
}

/** The plan's own gate, for a commit that is no one task's. */
export function gatesOfPlan(rules: Rules, context: CommandContext): GateSet {
  return { context, gates: gatesOf(rules, {}).map((command) => ({ command, context })) };
}

/** A command that asks which task it is run for is a different gate for each. */
export function isPerTask(command: string): boolean {
  return command.includes('MYCO_TASK');
}

function keyOf({ tree }: Candidate, { command, context }: Gate): string {
  return [tree, command, isPerTask(command) ? context.task : '', context.host?.name ?? LOCAL].join('\0');
}
