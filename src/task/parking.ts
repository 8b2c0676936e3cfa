import type { StateValueFrom } from 'xstate';
import type { Address } from '../core/address.ts';
import type { Outages } from '../limits/outages.ts';
import type { taskChart, TaskEvent } from './lifecycle-chart.ts';

type State = StateValueFrom<typeof taskChart>;

/** Remembers the fault of a host or a disk that a task has waited for, until the step that met the fault has passed. */
export class Parking {
  #parked: { subject: string; state: State } | undefined;

  constructor(
    private readonly outages: Outages,
    private readonly task: Address,
  ) {}

  get isParked(): boolean {
    return this.#parked !== undefined;
  }

  /**
   * Notes how a step ended, and ends the outage once the step that met the fault has passed. A worker's step takes too long for
   * that, so after a fault there, the outage ends when the checkout has been opened again.
   */
  follow(state: State, event: TaskEvent): void {
    const { subject } = this.#parked ?? {};
    if (event.type === 'fault') {
      if (event.fault.subject !== subject) this.leave();
      this.#parked = { subject: event.fault.subject, state: state === 'working' ? 'opening' : state };
    } else if (subject && state === this.#parked?.state && event.type !== 'error') {
      this.outages.end(subject);
      this.#parked = undefined;
    }
  }

  /** Takes the task out of the outage that it has waited in, if any. */
  leave(): void {
    if (this.#parked) this.outages.leave(this.#parked.subject, this.task);
  }
}
