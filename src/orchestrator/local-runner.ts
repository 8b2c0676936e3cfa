import { withController } from '../core/abort.ts';
import { childOf, MYCO, type Address } from '../core/address.ts';
import { failure, fallBackTo, MycoError } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { retryOnHostLoss, isHostLoss } from '../hosts/host-loss.ts';
import { LOCAL, pathOn, unlessLocal, type Host } from '../hosts/host.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { TaskCheckout, SavedWork, Workspace } from '../workspace/workspace.ts';
import { Attempts, Postponed, type AttemptDeps } from './attempts.ts';
import { movedHost, takenBack, type UpstreamContext } from './brief.ts';
import { hostsOf } from './resolve-plan.ts';
import type { HostSlot, Placement } from './placement.ts';
import { withSlotNumber } from './slot-numbers.ts';
import type { Seat, AssignedTask, TaskEnding, TaskRunner } from './task-runner.ts';

export interface RunnerDeps extends AttemptDeps {
  session: string;
  workspace: Pick<Workspace, 'documents' | 'prepare' | 'open' | 'clear'>;
  hostPool: HostPool;
  placement: Placement;
  /** The machine that the work is to land on. */
  home: Host;
  /** Told of each bench when it opens. */
  onCheckout: (task: Address, checkout: TaskCheckout) => void;
  /** Told of a fault in myco itself, so that its stack is not lost. */
  onFault: (error: unknown) => void;
}

/** Runs tasks in this process, with workers on shards. */
export class LocalRunner implements TaskRunner {
  constructor(private readonly deps: RunnerDeps) {}

  enlist(task: AssignedTask, address: Address, priority: number): Seat {
    const { workerRole: role, workerModel: model, budgetUsd } = task;
    const { supervisor, rollout } = this.deps;
    const agent = supervisor.register({
      address,
      role,
      model,
      priority,
      budgetUsd,
      hasOwnPlace: true,
      hosts: hostsOf(task),
    });
    agent.blockedBy = task.after.map((id) => childOf(agent.parent?.address ?? '', id));
    agent.isRunningPlan = task.subplan !== undefined && !rollout.state.plans.get(address)?.ending;
    // The plan's outcome speaks for its tasks, so their parent is not told of each.
    return this.seat(task, agent, { quietly: true });
  }

  seat(task: AssignedTask, agent: LiveAgent, options: { quietly: boolean }): Seat {
    const { supervisor, restorer, rollout, workspace } = this.deps;
    const facts = rollout.state.task(agent.address);
    restorer.claim(agent);
    const { signal, end } = supervisor.beginAssignment(agent);
    return {
      signal,
      holdBehind: (other) => void (agent.blockedBy = [...new Set([...agent.blockedBy, other])]),
      cancel: (reason) => void supervisor.cancel(agent, reason),
      run: async (upstream) => {
        agent.blockedBy = [];
        for (;;) {
          const ending = await this.#onSomeHost(task, agent, upstream, signal);
          if (ending) return ending;
        }
      },
      async end(ending) {
        try {
          if (facts.started) await rollout.synced().then(() => workspace.clear(agent.address));
        } finally {
          await end(agentOutcome(ending), options);
        }
      },
    };
  }

  /** Resolves with undefined if its host has stayed down, and it may go on on another. */
  async #onSomeHost(
    task: AssignedTask,
    agent: LiveAgent,
    upstream: () => UpstreamContext,
    signal: AbortSignal,
  ): Promise<TaskEnding | undefined> {
    const { supervisor, rollout } = this.deps;
    const facts = rollout.state.task(agent.address);
    const berth = await this.#berthFor(task, facts, signal).catch((error: unknown) => MycoError.from(error));
    try {
      if (!(berth instanceof MycoError)) await supervisor.awaitTurn(agent, signal);
      // One that was started before a resume has work to save.
      if (signal.aborted && !facts.started) {
        if (agent.parent?.assignment?.signal.aborted) return { status: 'pending' };
        return { status: 'cancelled', error: MycoError.from(signal.reason).toJSON() };
      }
      if (berth instanceof MycoError) return givenUp(berth, await remainsOf(undefined, facts), facts);
      const { host } = berth;
      const ending = await withSlotNumber((slot) => this.#onBench(task, agent, upstream(), { host, slot }, signal));
      // Those that it is about to queue behind may be waiting for this one.
      if (!ending) supervisor.slots.release(agent.address);
      return ending;
    } finally {
      if (!(berth instanceof MycoError)) berth.release();
    }
  }

  async #berthFor({ hosts, subplan }: AssignedTask, facts: TaskFacts, signal: AbortSignal): Promise<HostSlot> {
    const { placement, hostPool, home, background, workspace } = this.deps;
    const current = facts.started && hostPool.get(facts.started.host);
    const unslotted = (host: Host): HostSlot => ({ host, release: () => undefined });
    // Work that has merged only has to be accepted, and that must not wait for a host.
    if (current && facts.mergedAs)
      return unslotted(await current.reach({ signal }).then(() => current, fallBackTo(home)));
    // A slot is not held by a task that waits for others, which may need it, nor by a child whose parent may hold the last.
    if (!hosts || subplan || !background.plan) return unslotted(hosts ? hostPool.get(hosts[0]) : home);
    if (current && signal.aborted) return unslotted(current);
    return placement.claim({ hosts, current: current?.name, prepare: (host) => workspace.prepare(host), signal });
  }

  async #onBench(
    task: AssignedTask,
    agent: LiveAgent,
    upstream: UpstreamContext,
    { host, slot }: { host: Host; slot: number },
    signal: AbortSignal,
  ): Promise<TaskEnding | undefined> {
    const { workspace, rollout, session, onCheckout, onFault } = this.deps;
    const { address } = agent;
    const env = { MYCO_TASK: task.id, MYCO_SESSION: session, MYCO_SLOT: String(slot) };
    const facts = rollout.state.task(address);
    const after = task.after.map((id) => childOf(agent.parent?.address ?? '', id));
    let checkout: TaskCheckout | undefined;
    const attempt = async (stop: AbortController): Promise<Omit<TaskEnding, 'status'>> => {
      let loss: MycoError | undefined;
      const unwatch = host.onGone((error) => stop.abort((loss = error)));
      try {
        checkout = await workspace.open({
          address,
          id: task.id,
          title: task.title,
          key: task.key,
          host,
          after,
          verify: task.verify,
          env,
        });
        onCheckout(address, checkout);
        await this.#recordPlace(checkout, facts);
        return await new Attempts(this.deps, { task, agent, upstream, bench: checkout }, stop).run();
      } catch (error) {
        throw loss ?? error;
      } finally {
        unwatch();
      }
    };
    try {
      const accepted = await retryOnHostLoss(() => withController(signal, attempt));
      return { status: 'done', ...accepted, ...(await remainsOf(checkout, facts)) };
    } catch (thrown) {
      if (thrown instanceof Postponed)
        return { status: 'pending', postponed: true, ...(await remainsOf(checkout, facts)) };
      if (!(thrown instanceof MycoError)) onFault(thrown);
      const mayMove = (task.hosts?.length ?? 0) > 1 || (facts.mergedAs !== undefined && host !== this.deps.home);
      if (isHostLoss(thrown) && host.isDown && mayMove && !signal.aborted) return undefined;
      return givenUp(thrown, await remainsOf(checkout, facts), facts);
    }
  }

  async #recordPlace(
    checkout: TaskCheckout,
    { address: task, started, hasPrompt: isBriefed }: TaskFacts,
  ): Promise<void> {
    const { rollout, mailboxes } = this.deps;
    const { folder, branch, base } = checkout;
    const host = unlessLocal(checkout.sandboxed.host.name);
    if (!started) {
      await Promise.all([
        rollout.append({ type: 'task.started', task, folder, branch, base, host }),
        isBriefed && mailboxes.put({ to: task, from: MYCO, kind: 'notice', content: takenBack(checkout) }),
      ]);
    }
    if (!started || started.host === host) return;
    const from = started.host ?? LOCAL;
    await Promise.all([
      rollout.append({ type: 'task.moved', task, folder, host, from }),
      isBriefed && mailboxes.put({ to: task, from: MYCO, kind: 'notice', content: movedHost(from, checkout) }),
    ]);
  }
}

/** If the work cannot be saved, its folder is kept, beside the branch with what was saved before. */
async function remainsOf(
  checkout: TaskCheckout | undefined,
  { started, saved, mergedAs }: TaskFacts,
): Promise<SavedWork> {
  if (!started?.branch) return {};
  const unsaved = { folder: started.folder, branch: saved && !mergedAs ? started.branch : undefined };
  return (checkout && (await checkout.sandboxed.host.whileUp(retryOnHostLoss(() => checkout.save())))) ?? unsaved;
}

function givenUp(reason: unknown, savedWork: SavedWork, { started }: TaskFacts): TaskEnding {
  const { status, error } = endedBy(MycoError.from(reason).toJSON());
  const kept = savedWork.folder ? ` Its files are kept in ${pathOn(started?.host, savedWork.folder)}.` : '';
  return { status, error: { ...error, hint: error.hint + kept }, ...savedWork };
}

/** A worker is done only when its work has been accepted, whatever it said itself. */
export function agentOutcome({ status, summary = '', commit, error, branch, postponed }: TaskEnding): Outcome {
  if (status === 'done') {
    return { status, summary: commit ? `${summary}\n\nMerged as ${commit.slice(0, 7)}.` : summary, reported: true };
  }
  const cause =
    error ?? failure('Cancelled', postponed ? 'It waits until the work before it passes.' : 'It was never started.');
  const message = branch ? `${cause.message} Its work is on ${branch}.` : cause.message;
  return { status: status === 'failed' ? status : 'cancelled', error: { ...cause, message } };
}
