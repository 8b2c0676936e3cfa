import { withController } from '../core/abort.ts';
import { childOf, MYCO, type Address } from '../core/address.ts';
import { failure, fallBackTo, MycoError } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { Machines } from '../hosts/machines.ts';
import { despiteHostLoss, isHostLoss } from '../hosts/loss.ts';
import { LOCAL, pathOn, unlessLocal, type Machine } from '../hosts/machine.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { Member } from '../supervisor/roster.ts';
import type { Bench, Remains, Workspace } from '../workspace/workspace.ts';
import { Attempts, Postponed, type AttemptParts } from './attempts.ts';
import { movedHost, takenBack, type Situation } from './brief.ts';
import { hostsOf } from './commission.ts';
import type { Berth, Placement } from './placement.ts';
import { withSlotNumber } from './slot-numbers.ts';
import type { Seat, StaffedTask, TaskEnding, TaskRunner } from './task-runner.ts';

export interface RunnerParts extends AttemptParts {
  session: string;
  workspace: Pick<Workspace, 'documents' | 'prepare' | 'open' | 'clear'>;
  machines: Machines;
  placement: Placement;
  /** The machine that the work is to land on. */
  home: Machine;
  /** Told of each bench when it opens. */
  onBench: (task: Address, bench: Bench) => void;
  /** Told of a fault in myco itself, so that its stack is not lost. */
  onFault: (error: unknown) => void;
}

/** Runs tasks in this process, with workers on shards. */
export class LocalRunner implements TaskRunner {
  constructor(private readonly parts: RunnerParts) {}

  enlist(task: StaffedTask, address: Address, priority: number): Seat {
    const { workerRole: role, workerModel: model, budgetUsd } = task;
    const { supervisor, rollout } = this.parts;
    const member = supervisor.enlist({
      address,
      role,
      model,
      priority,
      budgetUsd,
      hasOwnPlace: true,
      hosts: hostsOf(task),
    });
    member.heldBy = task.after.map((id) => childOf(member.parent?.address ?? '', id));
    member.isRunningPlan = task.subplan !== undefined && !rollout.state.plans.get(address)?.ending;
    // The plan's outcome speaks for its tasks, so their parent is not told of each.
    return this.seat(task, member, { quietly: true });
  }

  seat(task: StaffedTask, member: Member, options: { quietly: boolean }): Seat {
    const { supervisor, revival, rollout, workspace } = this.parts;
    const facts = rollout.state.task(member.address);
    revival.adopt(member);
    const { signal, end } = supervisor.engage(member);
    return {
      signal,
      holdBehind: (other) => void (member.heldBy = [...new Set([...member.heldBy, other])]),
      cancel: (reason) => void supervisor.cancel(member, reason),
      run: async (situation) => {
        member.heldBy = [];
        for (;;) {
          const ending = await this.#onSomeHost(task, member, situation, signal);
          if (ending) return ending;
        }
      },
      async end(ending) {
        try {
          if (facts.started) await rollout.synced().then(() => workspace.clear(member.address));
        } finally {
          await end(outcomeOf(ending), options);
        }
      },
    };
  }

  /** Resolves with undefined if its host has stayed down, and it may go on on another. */
  async #onSomeHost(
    task: StaffedTask,
    member: Member,
    situation: () => Situation,
    signal: AbortSignal,
  ): Promise<TaskEnding | undefined> {
    const { supervisor, rollout } = this.parts;
    const facts = rollout.state.task(member.address);
    const berth = await this.#berthFor(task, facts, signal).catch((error: unknown) => MycoError.from(error));
    try {
      if (!(berth instanceof MycoError)) await supervisor.admit(member, signal);
      // One that was started before a resume has work to save.
      if (signal.aborted && !facts.started) {
        if (member.parent?.engagement?.signal.aborted) return { status: 'pending' };
        return { status: 'cancelled', error: MycoError.from(signal.reason).toJSON() };
      }
      if (berth instanceof MycoError) return givenUp(berth, await remainsOf(undefined, facts), facts);
      const { machine } = berth;
      const ending = await withSlotNumber((slot) =>
        this.#onBench(task, member, situation(), { machine, slot }, signal),
      );
      // Those that it is about to queue behind may be waiting for this one.
      if (!ending) supervisor.slots.release(member.address);
      return ending;
    } finally {
      if (!(berth instanceof MycoError)) berth.release();
    }
  }

  async #berthFor({ hosts, subplan }: StaffedTask, facts: TaskFacts, signal: AbortSignal): Promise<Berth> {
    const { placement, machines, home, background, workspace } = this.parts;
    const current = facts.started && machines.machine(facts.started.host);
    const unslotted = (machine: Machine): Berth => ({ machine, release: () => undefined });
    // Work that has merged only has to be accepted, and that must not wait for a host.
    if (current && facts.mergedAs)
      return unslotted(await current.reach({ signal }).then(() => current, fallBackTo(home)));
    // A slot is not held by a task that waits for others, which may need it, nor by a child whose parent may hold the last.
    if (!hosts || subplan || !background.plan) return unslotted(hosts ? machines.machine(hosts[0]) : home);
    if (current && signal.aborted) return unslotted(current);
    return placement.claim({ hosts, current: current?.name, prepare: (machine) => workspace.prepare(machine), signal });
  }

  async #onBench(
    task: StaffedTask,
    member: Member,
    situation: Situation,
    { machine, slot }: { machine: Machine; slot: number },
    signal: AbortSignal,
  ): Promise<TaskEnding | undefined> {
    const { workspace, rollout, session, onBench, onFault } = this.parts;
    const { address } = member;
    const env = { MYCO_TASK: task.id, MYCO_SESSION: session, MYCO_SLOT: String(slot) };
    const facts = rollout.state.task(address);
    const after = task.after.map((id) => childOf(member.parent?.address ?? '', id));
    let bench: Bench | undefined;
    const attempt = async (stop: AbortController): Promise<Omit<TaskEnding, 'status'>> => {
      let loss: MycoError | undefined;
      const unwatch = machine.onGone((error) => stop.abort((loss = error)));
      try {
        bench = await workspace.open({
          address,
          id: task.id,
          title: task.title,
          key: task.key,
          machine,
          after,
          verify: task.verify,
          env,
        });
        onBench(address, bench);
        await this.#recordPlace(bench, facts);
        return await new Attempts(this.parts, { task, member, situation, bench }, stop).run();
      } catch (error) {
        throw loss ?? error;
      } finally {
        unwatch();
      }
    };
    try {
      const accepted = await despiteHostLoss(() => withController(signal, attempt));
      return { status: 'done', ...accepted, ...(await remainsOf(bench, facts)) };
    } catch (thrown) {
      if (thrown instanceof Postponed)
        return { status: 'pending', postponed: true, ...(await remainsOf(bench, facts)) };
      if (!(thrown instanceof MycoError)) onFault(thrown);
      const mayMove = (task.hosts?.length ?? 0) > 1 || (facts.mergedAs !== undefined && machine !== this.parts.home);
      if (isHostLoss(thrown) && machine.isDown && mayMove && !signal.aborted) return undefined;
      return givenUp(thrown, await remainsOf(bench, facts), facts);
    }
  }

  async #recordPlace(bench: Bench, { address: task, started, isBriefed }: TaskFacts): Promise<void> {
    const { rollout, mailboxes } = this.parts;
    const { folder, branch, base } = bench;
    const host = unlessLocal(bench.enclosure.machine.name);
    if (!started) {
      await Promise.all([
        rollout.append({ type: 'task.started', task, folder, branch, base, host }),
        isBriefed && mailboxes.put({ to: task, from: MYCO, kind: 'notice', content: takenBack(bench) }),
      ]);
    }
    if (!started || started.host === host) return;
    const from = started.host ?? LOCAL;
    await Promise.all([
      rollout.append({ type: 'task.moved', task, folder, host, from }),
      isBriefed && mailboxes.put({ to: task, from: MYCO, kind: 'notice', content: movedHost(from, bench) }),
    ]);
  }
}

/** If the work cannot be saved, its folder is kept, beside the branch with what was saved before. */
async function remainsOf(bench: Bench | undefined, { started, saved, mergedAs }: TaskFacts): Promise<Remains> {
  if (!started?.branch) return {};
  const unsaved = { folder: started.folder, branch: saved && !mergedAs ? started.branch : undefined };
  return (bench && (await bench.enclosure.machine.whileUp(despiteHostLoss(() => bench.save())))) ?? unsaved;
}

function givenUp(reason: unknown, remains: Remains, { started }: TaskFacts): TaskEnding {
  const { status, error } = endedBy(MycoError.from(reason).toJSON());
  const kept = remains.folder ? ` Its files are kept in ${pathOn(started?.host, remains.folder)}.` : '';
  return { status, error: { ...error, hint: error.hint + kept }, ...remains };
}

/** A worker is done only when its work has been accepted, whatever it said itself. */
export function outcomeOf({ status, summary = '', commit, error, branch, postponed }: TaskEnding): Outcome {
  if (status === 'done') {
    return { status, summary: commit ? `${summary}\n\nMerged as ${commit.slice(0, 7)}.` : summary, reported: true };
  }
  const cause =
    error ?? failure('Cancelled', postponed ? 'It waits until the work before it passes.' : 'It was never started.');
  const message = branch ? `${cause.message} Its work is on ${branch}.` : cause.message;
  return { status: status === 'failed' ? status : 'cancelled', error: { ...cause, message } };
}
