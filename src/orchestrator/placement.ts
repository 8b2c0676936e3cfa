import { EventEmitter, once } from 'node:events';
import { MycoError } from '../core/errors.ts';
import type { Fleet } from '../hosts/fleet.ts';
import { allDown } from '../hosts/loss.ts';
import type { Machine } from '../hosts/machine.ts';

/** A machine that a task has a slot on. */
export interface Berth {
  machine: Machine;
  release(): void;
}

/** Shares out the slots of hosts among the tasks of all a session's plans. */
export class Placement {
  readonly #taken = new Map<Machine, number>();
  readonly #events = new EventEmitter<{ freed: [] }>().setMaxListeners(0);

  constructor(private readonly fleet: Fleet) {}

  /**
   * Waits for a slot on whichever of `hosts` has the most free, and throws if none can be reached. A task that has work on
   * `current` waits for that one instead, for as long as its lease lasts.
   */
  async claim(hosts: string[], current: string | undefined, signal: AbortSignal): Promise<Berth> {
    const failures: MycoError[] = [];
    let untried = hosts.map((name) => this.fleet.machine(name));
    while (untried.length > 0) {
      const own = untried.find(({ name }) => name === current);
      const berth = await this.#freeSlot(own ? [own] : untried, signal);
      const { machine } = berth;
      try {
        await (own ? machine.host.survey(undefined, signal) : machine.reach(signal));
        return berth;
      } catch (error) {
        berth.release();
        signal.throwIfAborted();
        failures.push(MycoError.from(error));
        untried = untried.filter((other) => other !== machine);
      }
    }
    throw allDown(failures);
  }

  /** A host that is down is tried only when all are. */
  async #freeSlot(machines: Machine[], signal: AbortSignal): Promise<Berth> {
    const free = (machine: Machine): number => machine.slots - (this.#taken.get(machine) ?? 0);
    for (;;) {
      const usable = machines.every(({ isDown }) => isDown) ? machines : machines.filter(({ isDown }) => !isDown);
      const [machine] = usable.toSorted((a, b) => free(b) - free(a));
      if (machine && free(machine) > 0) {
        this.#count(machine, 1);
        return { machine, release: () => this.#count(machine, -1) };
      }
      await once(this.#events, 'freed', { signal }).catch(() => signal.throwIfAborted());
    }
  }

  #count(machine: Machine, change: 1 | -1): void {
    this.#taken.set(machine, (this.#taken.get(machine) ?? 0) + change);
    if (change < 0) this.#events.emit('freed');
  }
}
