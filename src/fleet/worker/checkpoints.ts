import { Semaphore } from '../../core/semaphore.ts';
import type { Piecework } from '../../orchestrator/orchestrator.ts';
import type { RolloutRecord } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionState } from '../../rollout/state.ts';
import type { StagingRepo } from '../git/staging-repo.ts';
import { Superseded, type Lease } from '../git/journal.ts';
import type { SubmittedWork, TaskEntry } from '../git/journal-entries.ts';
import { timed } from './sessions.ts';

export interface CheckpointDeps {
  staging: StagingRepo;
  lease: Lease<TaskEntry>;
  place: Pick<TaskEntry, 'worker' | 'folder'>;
  /** Those of earlier attempts. */
  earlier: TaskEntry[];
  intervalMs: number;
  onSuperseded: (error: Superseded) => void;
  /** It will be tried again. */
  onFailure: (error: unknown) => void;
}

export interface Subject extends Pick<Piecework, 'checkoutOf'> {
  rollout: Rollout;
  stopped: AbortSignal;
  /** The task, if it is a command. */
  command: string | undefined;
}

/** Puts a task's records and files on the remote as it goes, without holding it up, and so that the two always agree. */
export class Checkpoints {
  lastOrder: number;
  readonly #turns = new Semaphore();
  readonly #unsent: RolloutRecord[] = [];
  readonly #kept: Set<string>;
  #subject: Subject | undefined;
  #timer: NodeJS.Timeout | undefined;
  /** How far the work had got when its files were last saved. */
  #savedAt = '';

  constructor(private readonly deps: CheckpointDeps) {
    this.lastOrder = deps.earlier.at(-1)?.lastOrder ?? 0;
    this.#kept = new Set(deps.earlier.flatMap(({ kept }) => kept));
  }

  readonly add = (record: RolloutRecord): void => {
    this.#unsent.push(record);
    this.#takeIn(this.deps.intervalMs);
  };

  watch(subject: Subject): void {
    this.#subject = subject;
    this.#takeIn(this.deps.intervalMs);
  }

  /** Runs `change` between two checkpoints, and then takes one at once. */
  async around(change: () => Promise<void>): Promise<void> {
    await this.#turns.run(change);
    this.#disarm();
    this.#takeIn(0);
  }

  /** For a session that has stopped, and so has saved its files itself. Resolves with the commit of the page. */
  finish(state: SessionState, submission: SubmittedWork | undefined): Promise<string> {
    this.#subject = undefined;
    this.#disarm();
    return this.#turns.run(() => this.#send(Infinity, commitsOf(state), submission));
  }

  #takeIn(ms: number): void {
    if (!this.#subject || this.#subject.stopped.aborted) return;
    this.#timer ??= setTimeout(() => void this.#takeOrRetry(), ms);
  }

  #disarm(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #takeOrRetry(): Promise<void> {
    const { onSuperseded, onFailure, intervalMs } = this.deps;
    await this.#turns
      .run(() => this.#take())
      .catch((error: unknown) => {
        if (error instanceof Superseded) onSuperseded(error);
        else if (this.#subject?.stopped.aborted === false) onFailure(error);
      });
    this.#disarm();
    if (this.#unsent.length > 0) this.#takeIn(intervalMs);
  }

  async #take(): Promise<void> {
    const subject = this.#subject;
    if (!subject || this.#unsent.length === 0) return;
    const { rollout, stopped } = subject;
    const { state } = rollout;
    const progress = progressOf(state);
    const backups = progress === this.#savedAt ? [] : await backUp(subject);
    // A call that ended meanwhile may be in the records and not in the files. One that is still running is known to be in doubt.
    if (stopped.aborted || progressOf(state) !== progress) return;
    for (const [task, commit] of backups) rollout.appendNoWait({ type: 'task.saved', task, commit, submitted: false });
    this.#savedAt = progress;
    const [seq, commits] = [state.lastSeq, commitsOf(state)];
    await rollout.synced();
    await this.#send(seq, commits, undefined);
  }

  async #send(upTo: number, commits: string[], submission: SubmittedWork | undefined): Promise<string> {
    const { staging, lease, place } = this.deps;
    const kept = await staging.having(commits.filter((commit) => !this.#kept.has(commit)));
    const records = this.#unsent.filter(({ seq }) => seq <= upTo).map(timed);
    const commit = await lease.append({ ...place, records, kept, lastOrder: this.lastOrder, submission }, kept);
    this.#unsent.splice(0, records.length);
    for (const each of kept) this.#kept.add(each);
    return commit;
  }
}

/** The deepest first, since the work of each reaches the project through the worktree above it. */
async function backUp({ rollout, checkoutOf, command }: Subject): Promise<[string, string][]> {
  const open = [...rollout.state.tasks.values()].filter(({ started, ending }) => started && !ending);
  const backups: [string, string][] = [];
  for (const { address, command: ran, saved } of open.toSorted((a, b) => b.address.length - a.address.length)) {
    // A command that is cut off starts again, and must not find what it left half done.
    const commit = address === command && !ran ? undefined : await checkoutOf(address)?.backUp?.();
    if (commit && commit !== saved) backups.push([address, commit]);
  }
  return backups;
}

/** It changes with whatever has changed files. */
function progressOf({ agents, tasks, plans }: SessionState): string {
  return JSON.stringify([
    [...agents.values()].reduce((ended, { toolCalls, calls }) => ended + toolCalls - calls.size, 0),
    [...tasks.values()].map(({ phase, submission, rejection, command }) => [
      phase,
      submission?.commit,
      rejection?.seq,
      command?.seq,
    ]),
    [...plans.values()].map(({ tip, ending }) => [tip, ending?.seq]),
  ]);
}

/** All that a resume would start from. */
function commitsOf({ tasks, plans }: SessionState): string[] {
  const ofTasks = [...tasks.values()].flatMap(({ started, saved, submission }) => [
    started?.base,
    saved,
    submission?.commit,
  ]);
  return [...new Set([...ofTasks, ...[...plans.values()].map(({ tip }) => tip)])].filter(
    (commit) => typeof commit === 'string',
  );
}
