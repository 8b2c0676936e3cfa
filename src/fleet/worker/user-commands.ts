import * as z from 'zod';
import { fallBackTo, isNotBug } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { StagingRepo } from '../git/staging-repo.ts';
import { userCommandSchema, type UserCommand } from '../git/journal-entries.ts';
import { MESSAGES, workflowIdOf } from '../names.ts';
import { commandRefSchema, type CommandRef } from '../protocol.ts';
import { unansweredError, withDeadline, type Temporal } from '../temporal.ts';

const POLL_MS = 1000;

type ReceivedCommand = CommandRef & { command: UserCommand };

/** The user commands of one run. A workflow cannot call a running activity, so each fleet worker polls for them, once for all its tasks. */
export class UserCommands {
  readonly all: ReceivedCommand[] = [];
  readonly #listeners = new Set<() => void>();
  readonly #queries = new Semaphore();
  #nextRefresh: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly temporal: Temporal,
    private readonly run: string,
    private readonly staging: StagingRepo,
  ) {}

  /** The commands numbered above `after` that are for this task or for every task. */
  forTask(task: string, after: number): ReceivedCommand[] {
    return this.all.filter((ref) => ref.number > after && (ref.task ?? task) === task);
  }

  /** Resolves once `all` has every command that was sent before this call. */
  refresh(): Promise<void> {
    return (this.#nextRefresh ??= this.#queries.run(async () => {
      // The semaphore may call this function at once, so yield until `#nextRefresh` has been assigned.
      await Promise.resolve();
      this.#nextRefresh = undefined;
      await this.#query();
    }));
  }

  /** Polls for commands, and calls `listener` when there are new ones. Returns a function that unsubscribes. */
  follow(listener: () => void): () => void {
    this.#listeners.add(listener);
    // A failed poll is ignored, since the next poll fetches whatever it missed.
    this.#timer ??= setInterval(() => void this.refresh().catch(fallBackTo(undefined, isNotBug)), POLL_MS);
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  async #query(): Promise<void> {
    const workflow = this.temporal.client.workflow.getHandle(workflowIdOf(this.run));
    const answer = await withDeadline(this.temporal, () =>
      workflow.query(MESSAGES.commandsAfter, this.all.at(-1)?.number ?? 0),
    ).catch((error: unknown) => Promise.reject(unansweredError(this.temporal, error)));
    const refs = z.array(commandRefSchema).parse(answer);
    if (refs.length === 0) return;
    const commits = refs.map(({ commit }) => commit);
    await this.staging.fetchCommits(commits);
    const commands = await this.staging.read(commits, userCommandSchema);
    this.all.push(...refs.flatMap((ref, index) => (commands[index] ? { ...ref, command: commands[index] } : [])));
    for (const listener of this.#listeners) listener();
  }
}
