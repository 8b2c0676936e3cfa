import * as z from 'zod';
import { fallBackTo, isNotBug } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { StagingRepo } from '../git/staging-repo.ts';
import { userCommandSchema, type UserCommand } from '../git/journal-entries.ts';
import { MESSAGES, workflowIdOf } from '../names.ts';
import { commandRefSchema, type CommandRef } from '../protocol.ts';
import { inTime, type Temporal } from '../temporal.ts';

const POLL_MS = 1000;

type Heard = CommandRef & { instruction: UserCommand };

/** What the user has said to a run. A workflow cannot call an activity that is under way, so each worker asks, once for all its tasks. */
export class UserCommands {
  readonly all: Heard[] = [];
  readonly #listeners = new Set<() => void>();
  readonly #turns = new Semaphore();
  #next: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly temporal: Temporal,
    private readonly run: string,
    private readonly staging: StagingRepo,
  ) {}

  /** Those after that number which are for a task, or for all. */
  to(task: string, after: number): Heard[] {
    return this.all.filter((order) => order.number > after && (order.task ?? task) === task);
  }

  /** Resolves with all that was said before the call. */
  refresh(): Promise<void> {
    return (this.#next ??= this.#turns.run(async () => {
      // A turn can begin at once, before `#next` has been set.
      await Promise.resolve();
      this.#next = undefined;
      await this.#ask();
    }));
  }

  /** Calls `listener` when there are new ones. Returns the way to stop. */
  follow(listener: () => void): () => void {
    this.#listeners.add(listener);
    // The next poll makes up for one that fails.
    this.#timer ??= setInterval(() => void this.refresh().catch(fallBackTo(undefined, isNotBug)), POLL_MS);
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size > 0) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }

  async #ask(): Promise<void> {
    const workflow = this.temporal.client.workflow.getHandle(workflowIdOf(this.run));
    const answer = await inTime(this.temporal, () =>
      workflow.query(MESSAGES.ordersAfter, this.all.at(-1)?.number ?? 0),
    );
    const orders = z.array(commandRefSchema).parse(answer);
    if (orders.length === 0) return;
    const commits = orders.map(({ commit }) => commit);
    await this.staging.obtain(commits);
    const instructions = await this.staging.read(commits, userCommandSchema);
    this.all.push(
      ...orders.flatMap((order, index) => (instructions[index] ? { ...order, instruction: instructions[index] } : [])),
    );
    for (const listener of this.#listeners) listener();
  }
}
