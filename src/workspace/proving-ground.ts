import { posix } from 'node:path';
import type { ErrorInfo } from '../core/errors.ts';
import { LOCAL, type Machine } from '../hosts/machine.ts';
import { NO_GATE } from '../plan/plan.ts';
import type { Site } from './checks.ts';
import type { Outposts } from './outposts.ts';
import { gatesOf, type Job, type Rules } from './workspace.ts';
import { Worktree, type Project } from './worktree.ts';

export const PROVING_FOLDER = 'merged';

/** A command, and on whose behalf it runs. */
export interface Gate {
  command: string;
  site: Site;
}

/** A commit, with its tree, which is all that a gate's verdict depends on. */
export interface Candidate {
  commit: string;
  tree: string;
}

/** On each machine, a checkout that no worker has touched, so that a gate which passes there leans on no worker's ignored files. */
export class ProvingGround {
  readonly #worktrees = new Map<Machine, Worktree>();
  readonly #passed = new Set<string>();
  /** Kept only while one batch is bisected, since a gate may fail by chance. */
  readonly #failed = new Map<string, ErrorInfo>();

  constructor(
    private readonly project: Project,
    private readonly outposts: Outposts,
    private readonly branch: string,
  ) {}

  /** Runs `setup` if it is due, and those gates whose verdict on that tree is not known. Resolves with the first failure. */
  async prove(
    candidate: Candidate,
    gates: Gate[],
    site: Gate['site'],
    signal: AbortSignal,
  ): Promise<ErrorInfo | undefined> {
    const due = gates.filter((gate) => !this.#passed.has(keyOf(candidate, gate)));
    const known = due.map((gate) => this.#failed.get(keyOf(candidate, gate))).find(Boolean);
    if (known) return known;
    if (due.length === 0 && (gates.length > 0 || !this.project.rules.setup)) return undefined;

    const machines = new Set((due.length > 0 ? due : [{ site }]).map((gate) => gate.site.machine));
    for (const machine of machines) {
      const own = due.filter((gate) => gate.site.machine === machine);
      const error = await this.#proveOn(
        machine ?? (await this.outposts.anyMachine(signal)),
        candidate,
        own,
        site,
        signal,
      );
      if (error) return error;
    }
    return undefined;
  }

  /** For gates that have passed on that tree somewhere as good as here. */
  trust(candidate: Candidate, gates: Gate[]): void {
    for (const gate of gates) this.#passed.add(keyOf(candidate, gate));
  }

  forgetFailures(): void {
    this.#failed.clear();
  }

  /** What `setup` and the gates make by themselves. */
  async ignoredPaths(machine: Machine): Promise<string[]> {
    const worktree = this.#worktrees.get(machine);
    return worktree?.project === (await this.outposts.on(machine)) ? worktree.ignoredPaths() : [];
  }

  async #proveOn(
    machine: Machine,
    candidate: Candidate,
    gates: Gate[],
    site: Gate['site'],
    signal: AbortSignal,
  ): Promise<ErrorInfo | undefined> {
    const outpost = await this.outposts.on(machine);
    // It is kept only if nothing is thrown, since a git that was killed in it may have left it in any state.
    const kept = this.#worktrees.get(machine);
    let worktree = kept?.project === outpost ? kept : undefined;
    this.#worktrees.delete(machine);
    await worktree?.reset(candidate.commit);
    worktree ??= await Worktree.create(
      outpost,
      posix.join(outpost.scratch, PROVING_FOLDER),
      this.branch,
      candidate.commit,
    );
    let error = await worktree.setUp(site, signal);
    for (const gate of gates) {
      if (error) break;
      error = await this.project.checks.gate([gate.command], gate.site, worktree.enclosure, signal);
      if (error) this.#failed.set(keyOf(candidate, gate), error);
      else this.#passed.add(keyOf(candidate, gate));
    }
    this.#worktrees.set(machine, worktree);
    return error;
  }
}

/** Each distinct gate of these tasks, and the site of what is run for all of them. The plan's gate is run even for `verify: none`. */
export function gatesOfBatch(rules: Rules, jobs: Job[]): { site: Gate['site']; gates: Gate[] } {
  const sites = jobs.map(({ address, env, machine }): Gate['site'] => ({
    stage: 'merged',
    task: address,
    env,
    machine,
  }));
  const [only, ...others] = sites;
  const site =
    only && others.length === 0
      ? only
      : {
          stage: 'merged' as const,
          tasks: jobs.map(({ address }) => address),
          env: only?.env ?? {},
          machine: only?.machine,
        };
  const gates = new Map<string, Gate>();
  for (const [index, job] of jobs.entries()) {
    for (const command of gatesOf(rules, job.verify === NO_GATE ? {} : job)) {
      const isShared = command === rules.verify && !isPerTask(command);
      const whose = isPerTask(command) ? job.address : isShared ? '' : job.machine.name;
      gates.set(`${whose} ${command}`, {
        command,
        site: isShared ? site : (sites[index] ?? site),
      });
    }
  }
  return { site, gates: [...gates.values()] };
}

/** A command that asks which task it is run for is a different gate for each. */
function isPerTask(command: string): boolean {
  return command.includes('MYCO_TASK');
}

function keyOf({ tree }: Candidate, { command, site }: Gate): string {
  return [tree, command, isPerTask(command) ? site.task : '', site.machine?.name ?? LOCAL].join('\0');
}
