import type { MergeRequest } from '../protocol.ts';

interface Waiter {
  task: string;
  checkpoint: string;
  answer: (hasMerged: boolean) => void;
}

/** Hands the work that is waiting to one merge at a time. */
export class MergeBatcher {
  #waiting: Waiter[] = [];
  #inHand: Waiter[] = [];

  constructor(
    /** Resolves with the tasks that have merged, and never rejects. */
    private readonly merge: (submissions: MergeRequest['submissions']) => Promise<string[]>,
    private readonly largestBatch: number,
  ) {}

  /** Resolves with whether it has merged. */
  submit(task: string, checkpoint: string): Promise<boolean> {
    return new Promise((answer) => {
      this.#waiting.push({ task, checkpoint, answer });
      if (this.#inHand.length === 0) void this.#drain();
    });
  }

  isMerging(task: string): boolean {
    return this.#inHand.some((waiter) => waiter.task === task);
  }

  /** Takes back the work of one task, or of all, unless it is being merged. */
  withdraw(task: string | undefined): void {
    const isMeant = (waiter: Waiter): boolean => task === undefined || waiter.task === task;
    for (const { answer } of this.#waiting.filter(isMeant)) answer(false);
    this.#waiting = this.#waiting.filter((waiter) => !isMeant(waiter));
  }

  async #drain(): Promise<void> {
    while ((this.#inHand = this.#waiting.splice(0, this.largestBatch)).length > 0) {
      const merged = await this.merge(this.#inHand.map(({ task, checkpoint }) => ({ task, checkpoint })));
      for (const { task, answer } of this.#inHand) answer(merged.includes(task));
    }
  }
}
