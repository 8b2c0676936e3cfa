import { childOf, type Address } from '../core/address.ts';
import { deferred } from '../core/deferred.ts';
import { expectedMessage } from '../core/errors.ts';
import type { Evidence } from '../core/evidence.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { retryOnHostLoss } from '../hosts/host-loss.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { readChange } from '../task/change.ts';
import { tryWithoutCode } from '../task/checks/fail-first.ts';
import { recordEvidenceAfterMerge } from '../task/records-without-driver.ts';
import { takeSlotNumber } from '../task/slot-numbers.ts';
import type { GitWorkspace } from '../workspace/git-workspace.ts';
import { gatesOf } from '../workspace/workspace.ts';

export interface FailFirstAfterMergeDeps {
  owner: Address;
  workspace: GitWorkspace;
  rollout: Rollout;
  hostPool: HostPool;
  session: string;
  onFault: (error: unknown) => void;
}

/** Runs the fail-first check of merged tasks, one at a time and beside the rest of the plan, so that it holds up no merge. */
export class FailFirstAfterMerge {
  /** The task commits that have been tried in this process, or are waiting to be. */
  readonly #commits = new Set<string>();
  readonly #planEnded = deferred<void>();
  #last: Promise<void> = Promise.resolve();

  constructor(
    private readonly deps: FailFirstAfterMergeDeps,
    private readonly signal: AbortSignal,
  ) {}

  /** Queues an ended task, if it has merged with no evidence of this check. */
  add(spec: TaskSpec): void {
    const { owner, rollout, onFault } = this.deps;
    const { address, status, mergedAs, checks } = rollout.state.task(childOf(owner, spec.id));
    const isDue = status === 'done' && checks.evidence.has('gate') && !checks.evidence.has('fail-first');
    if (!isDue || !mergedAs || this.#commits.has(mergedAs)) return;
    this.#commits.add(mergedAs);
    const run = async (): Promise<void> => {
      // If gates have to take turns, a trial would delay a gate that a merge needs, so it waits until the merges are over.
      if (this.deps.workspace.project.commands.takeTurns) await this.#planEnded.promise;
      const evidence = await retryOnHostLoss(() => this.#try(spec, address, mergedAs)).catch((error: unknown) =>
        this.signal.aborted ? undefined : notTried(expectedMessage(error)),
      );
      // If the task has been taken back meanwhile, the result is about work that is gone.
      if (evidence && rollout.state.task(address).checks === checks)
        recordEvidenceAfterMerge(address, evidence, rollout);
    };
    this.#last = this.#last.then(run).catch(onFault);
  }

  /** Resolves when every queued task has been tried. Call this once no merge is left. */
  finish(): Promise<void> {
    this.#planEnded.resolve();
    return this.#last;
  }

  async #try(spec: TaskSpec, task: Address, commit: string): Promise<Evidence> {
    const { workspace, rollout, hostPool, session } = this.deps;
    const { worktrees, project } = workspace;
    this.signal.throwIfAborted();
    const change = await readChange(project.repository.git, `${commit}^`, commit);
    const { gateSeconds, started } = rollout.state.task(task);
    const slot = takeSlotNumber();
    const env = { MYCO_TASK: spec.id, MYCO_SESSION: session, MYCO_SLOT: String(slot.number) };
    const context = { task, env, host: hostPool.get(started?.host) };
    const trial = {
      spec,
      commit,
      change,
      gates: gatesOf(project.rules, spec),
      gateSeconds,
      context,
      spare: worktrees.spare,
    };
    return tryWithoutCode(trial, this.signal).finally(slot.release);
  }
}

function notTried(why: string): Evidence {
  return { check: 'fail-first', outcome: 'skipped', detail: `It could not run. ${why}` };
}
