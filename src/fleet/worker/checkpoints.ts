import { fallBackTo, isExpected } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { Orchestrator } from '../../orchestrator/orchestrator.ts';
import type { RolloutRecord } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionState } from '../../rollout/state.ts';
import type { StagingRepo } from '../git/staging-repo.ts';
import { Superseded, type Lease } from '../git/journal.ts';
import type { StoredSubmission, TaskEntry } from '../git/journal-entries.ts';
import { toTimedRecord } from './sessions.ts';

export interface CheckpointDeps {
  staging: StagingRepo;
  lease: Lease<TaskEntry>;
  location: Pick<TaskEntry, 'worker' | 'folder'>;
  /** The checkpoints that earlier attempts at the task left. */
  earlier: TaskEntry[];
  intervalMs: number;
  onSuperseded: (error: Superseded) => void;
  /** Called when a checkpoint fails. It is tried again after the interval. */
  onFailure: (error: unknown) => void;
}

/** The session whose work is checkpointed. */
export interface Subject {
  rollout: Rollout;
  stopped: AbortSignal;
  orchestrator: Orchestrator;
}

/** Pushes a task's records and files to the remote while it works. The records and the files of a checkpoint always agree. */
export class Checkpoints {
  /** The number of the last user command that the task has carried out. */
  lastOrder: number;
  readonly #mutex = new Semaphore();
  readonly #unsent: RolloutRecord[] = [];
  readonly #pushedCommits: Set<string>;
  #subject: Subject | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** The value of `progressOf` when the files were last backed up. */
  #backedUpProgress = '';

  constructor(private readonly deps: CheckpointDeps) {
    this.lastOrder = deps.earlier.at(-1)?.lastOrder ?? 0;
    this.#pushedCommits = new Set(deps.earlier.flatMap(({ kept }) => kept));
  }

  readonly add = (record: RolloutRecord): void => {
    this.#unsent.push(record);
    this.#schedule(this.deps.intervalMs);
  };

  watch(subject: Subject): void {
    this.#subject = subject;
    this.#schedule(this.deps.intervalMs);
  }

  /** Runs `change` while no checkpoint is being taken, and then takes one at once. */
  async around(change: () => Promise<void>): Promise<void> {
    await this.#mutex.run(change);
    this.#cancelTimer();
    this.#schedule(0);
  }

  /** Pushes the last checkpoint of a session that has stopped, and so has saved its own files. Resolves with that journal entry's commit. */
  finish(state: SessionState, submission: StoredSubmission | undefined): Promise<string> {
    this.#subject = undefined;
    this.#cancelTimer();
    return this.#mutex.run(() => this.#send(Infinity, commitsOf(state), submission));
  }

  /** False once the session is stopped or has ended by itself. `finish` then sends what is left. */
  get #isAtWork(): boolean {
    return this.#subject?.stopped.aborted === false && !this.#subject.rollout.state.ending;
  }

  #schedule(ms: number): void {
    if (this.#isAtWork) this.#timer ??= setTimeout(() => void this.#takeOrRetry(), ms);
  }

  #cancelTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #takeOrRetry(): Promise<void> {
    const { onSuperseded, onFailure, intervalMs } = this.deps;
    await this.#mutex
      .run(() => this.#take())
      .catch((error: unknown) => {
        if (error instanceof Superseded) onSuperseded(error);
        else if (this.#isAtWork) onFailure(error);
      });
    this.#cancelTimer();
    if (this.#unsent.length > 0) this.#schedule(intervalMs);
  }

  async #take(): Promise<void> {
    const subject = this.#subject;
    if (!subject || this.#unsent.length === 0) return;
    const { rollout, stopped } = subject;
    const { state } = rollout;
    const progress = progressOf(state);
    const hasMovedOn = (): boolean => progressOf(state) !== progress;
    // The backup may fail because a task has ended meanwhile, and its worktree has been removed.
    const backups =
      progress === this.#backedUpProgress
        ? []
        : await backUp(subject).catch(fallBackTo([], (error) => isExpected(error) && hasMovedOn()));
    // A tool call that ended during the backup may be in the records but not in the files, so this checkpoint is dropped.
    if (stopped.aborted || hasMovedOn()) return;
    for (const record of backups) record();
    this.#backedUpProgress = progress;
    const [seq, commits] = [state.lastSeq, commitsOf(state)];
    await rollout.synced();
    await this.#send(seq, commits, undefined);
  }

  async #send(upTo: number, commits: string[], submission: StoredSubmission | undefined): Promise<string> {
    const { staging, lease, location } = this.deps;
    const kept = await staging.present(commits.filter((commit) => !this.#pushedCommits.has(commit)));
    const records = this.#unsent.filter(({ seq }) => seq <= upTo).map(toTimedRecord);
    const commit = await lease.append({ ...location, records, kept, lastOrder: this.lastOrder, submission }, kept);
    this.#unsent.splice(0, records.length);
    for (const each of kept) this.#pushedCommits.add(each);
    return commit;
  }
}

/** Backs up each open task. The deepest go first, since a nested task's work reaches the project through its parent task's worktree. */
async function backUp({ rollout, orchestrator }: Subject): Promise<(() => void)[]> {
  const open = [...rollout.state.tasks.values()].filter(({ started, ending }) => started && !ending);
  const backups: (() => void)[] = [];
  for (const { address } of open.toSorted((a, b) => b.address.length - a.address.length)) {
    const record = await orchestrator.driverOf(address)?.backUp();
    if (record) backups.push(record);
  }
  return backups;
}

/** A value that changes after every step that may have changed files. */
function progressOf({ agents, tasks, plans }: SessionState): string {
  return JSON.stringify([
    [...agents.values()].reduce((ended, { toolCalls, calls }) => ended + toolCalls - calls.size, 0),
    [...tasks.values()].map((task) => [
      task.phase,
      task.submission?.commit,
      task.rejection?.seq,
      task.commandResult?.seq,
    ]),
    [...plans.values()].map(({ tip, ending }) => [tip, ending?.seq]),
  ]);
}

/** Every commit that a resume could need. */
function commitsOf({ tasks, plans }: SessionState): string[] {
  const ofTasks = [...tasks.values()].flatMap((task) => [
    task.started?.base,
    task.savedCommit,
    task.submission?.commit,
    task.retries.at(-1)?.earlier,
  ]);
  const tips = [...plans.values()].map(({ tip }) => tip);
  return [...new Set([...ofTasks, ...tips])].filter((commit) => typeof commit === 'string');
}
