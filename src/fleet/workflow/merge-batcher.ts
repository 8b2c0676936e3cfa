import type { MergeRequest } from '../protocol.ts';

interface Waiter {
  task: string;
  checkpoint: string;
  resolve: (hasMerged: boolean) => void;
}

/** Collects submitted work into batches, and runs one merge activity at a time. */
export class MergeBatcher {
  #waiting: Waiter[] = [];
  #merging: Waiter[] = [];

  constructor(
    /** Merges one batch. Resolves with the tasks that have merged, and never rejects. */
    private readonly merge: (submissions: MergeRequest['submissions']) => Promise<string[]>,
    private readonly largestBatch: number,
  ) {}

  /** Queues a task's work, and resolves with whether the work merged. */
  submit(task: string, checkpoint: string): Promise<boolean> {
    return new Promise((resolve) => {
      this.#waiting.push({ task, checkpoint, resolve });
      if (this.#merging.length === 0) void this.#drain();
    });
  }

  isMerging(task: string): boolean {
    return this.#merging.some((waiter) => waiter.task === task);
  }

  /** Removes one task's work from the queue, or all work if `task` is undefined. Work that is already being merged stays. */
  withdraw(task: string | undefined): void {
    const isWithdrawn = (waiter: Waiter): boolean => task === undefined || waiter.task === task;
    for (const { resolve } of this.#waiting.filter(isWithdrawn)) resolve(false);
    this.#waiting = this.#waiting.filter((waiter) => !isWithdrawn(waiter));
  }

  async #drain(): Promise<void> {
    while ((this.#merging = this.#waiting.splice(0, this.largestBatch)).length > 0) {
      const merged = await this.merge(this.#merging.map(({ task, checkpoint }) => ({ task, checkpoint })));
      for (const { task, resolve } of this.#merging) resolve(merged.includes(task));
    }
  }
}
