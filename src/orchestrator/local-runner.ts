import { withController } from '../core/abort.ts';
import { childOf, type Address } from '../core/address.ts';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import { despiteHostLoss } from '../hosts/loss.ts';
import type { TaskFacts } from '../rollout/plan-facts.ts';
import type { Member } from '../supervisor/roster.ts';
import type { Bench, Remains, Workspace } from '../workspace/workspace.ts';
import { Attempts, type AttemptParts } from './attempts.ts';
import type { Situation } from './brief.ts';
import type { Seat, StaffedTask, TaskEnding, TaskRunner } from './task-runner.ts';

export interface RunnerParts extends AttemptParts {
  session: string;
  workspace: Workspace;
  /** The values of `MYCO_SLOT` that running tasks have, in the whole session. */
  numbersInUse: Set<number>;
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
    const member = supervisor.enlist({ address, role, model, priority, budgetUsd, hasOwnPlace: true });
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
        await supervisor.admit(member, signal);
        // One that was started before a resume has work to save.
        if (!signal.aborted || facts.started)
          return this.#withNumber((slot) => this.#onBench(task, member, situation(), slot, signal));
        if (member.parent?.engagement?.signal.aborted) return { status: 'pending' };
        return { status: 'cancelled', error: MycoError.from(signal.reason).toJSON() };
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

  async #onBench(
    task: StaffedTask,
    member: Member,
    situation: Situation,
    slot: number,
    signal: AbortSignal,
  ): Promise<TaskEnding> {
    const { workspace, rollout, session, onBench, onFault } = this.parts;
    const { address } = member;
    const env = { MYCO_TASK: task.id, MYCO_SESSION: session, MYCO_SLOT: String(slot) };
    const facts = rollout.state.task(address);
    const after = task.after.map((id) => childOf(member.parent?.address ?? '', id));
    let bench: Bench | undefined;
    const attempt = async (): Promise<Omit<TaskEnding, 'status'>> => {
      bench = await workspace.open({ address, id: task.id, title: task.title, after, verify: task.verify, env });
      onBench(address, bench);
      const { folder, branch, base } = bench;
      if (!facts.started) await rollout.append({ type: 'task.started', task: address, folder, branch, base });
      const assignment = { task, member, situation, bench };
      return withController(signal, (stop) => new Attempts(this.parts, assignment, stop).run());
    };
    try {
      return { status: 'done', ...(await despiteHostLoss(attempt)), ...(await remainsOf(bench, facts)) };
    } catch (thrown) {
      if (!(thrown instanceof MycoError)) onFault(thrown);
      const remains = await remainsOf(bench, facts);
      const { status, error } = endedBy(MycoError.from(thrown).toJSON());
      return { status, error: withRemains(error, remains), ...remains };
    }
  }

  /** `MYCO_SLOT`: the smallest number that no running task has. */
  async #withNumber<T>(work: (slot: number) => Promise<T>): Promise<T> {
    const { numbersInUse } = this.parts;
    let slot = 0;
    while (numbersInUse.has(slot)) slot++;
    numbersInUse.add(slot);
    return work(slot).finally(() => numbersInUse.delete(slot));
  }
}

/** If the work cannot be saved, its folder is kept. */
async function remainsOf(bench: Bench | undefined, { started }: TaskFacts): Promise<Remains> {
  if (!started?.branch) return {};
  const unsaved = { folder: started.folder };
  return bench ? despiteHostLoss(() => bench.save()).catch(() => unsaved) : unsaved;
}

function withRemains(error: ErrorInfo, { folder }: Remains): ErrorInfo {
  return folder ? { ...error, hint: `${error.hint} Its files are kept in ${folder}.` } : error;
}

/** A worker is done only when its work has been accepted, whatever it said itself. */
function outcomeOf({ status, summary = '', commit, error, branch }: TaskEnding): Outcome {
  if (status === 'done') {
    return { status, summary: commit ? `${summary}\n\nMerged as ${commit.slice(0, 7)}.` : summary, reported: true };
  }
  const cause = error ?? failure('Cancelled', 'It was never started.');
  const message = branch ? `${cause.message} Its work is on ${branch}.` : cause.message;
  return { status: status === 'failed' ? status : 'cancelled', error: { ...cause, message } };
}
