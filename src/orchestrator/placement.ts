import { EventEmitter, once } from 'node:events';
import { fallBackTo, isExpected, MycoError } from '../core/errors.ts';
import type { Machines } from '../hosts/machines.ts';
import { despiteHostLoss, firstToAnswer, isHostLoss } from '../hosts/loss.ts';
import type { Machine } from '../hosts/machine.ts';

/** A machine that a task has a slot on. */
export interface Berth {
  machine: Machine;
  release(): void;
}

export interface Claim {
  hosts: string[];
  /** The host that it has work on, which it waits for until the lease ends. */
  current: string | undefined;
  /** Throws if the machine cannot take the task, as one without git cannot. */
  prepare: (machine: Machine) => Promise<unknown>;
  signal: AbortSignal;
}

/** Shares out the slots of hosts among the tasks of all a session's plans. */
export class Placement {
  readonly #taken = new Map<Machine, number>();
  readonly #events = new EventEmitter<{ changed: [] }>().setMaxListeners(0);

  constructor(
    private readonly machines: Machines,
    private readonly warnOnce: (message: string) => void,
  ) {
    machines.onChange(() => this.#events.emit('changed'));
  }

  /** Waits for a slot on whichever of the hosts has the most free. Throws when none of them is left to wait for. */
  async claim({ hosts, current, prepare, signal }: Claim): Promise<Berth> {
    let machines = hosts.map((name) => this.machines.machine(name));
    for (;;) {
      // A move loses work, so this is asked again after each outage, however short.
      const own = machines.find(({ name }) => name === current);
      const candidates = own && (await answersWithinLease(own, signal)) ? [own] : machines;
      const berth = await this.#freeSlot(candidates, signal);
      if (!berth) {
        await firstToAnswer(machines, signal);
        continue;
      }
      const { machine } = berth;
      try {
        await machine.reach({ signal });
        await despiteHostLoss(() => prepare(machine));
        return berth;
      } catch (error) {
        berth.release();
        signal.throwIfAborted();
        if (isHostLoss(error) && machine.isDown) continue;
        machines = machines.filter((other) => other !== machine);
        if (machines.length === 0 || !isExpected(error)) throw error;
        const { message, hint } = MycoError.from(error);
        this.warnOnce(`${machine.name} is given no tasks. ${message} ${hint}`);
      }
    }
  }

  /** Resolves with undefined if all of them are down. */
  async #freeSlot(machines: Machine[], signal: AbortSignal): Promise<Berth | undefined> {
    const free = (machine: Machine): number => machine.slots - (this.#taken.get(machine) ?? 0);
    for (;;) {
      const [machine] = machines.filter(({ isDown }) => !isDown).sort((a, b) => free(b) - free(a));
      if (!machine) return undefined;
      if (free(machine) > 0) {
        this.#count(machine, 1);
        return { machine, release: () => this.#count(machine, -1) };
      }
      await once(this.#events, 'changed', { signal }).catch(fallBackTo(undefined));
      signal.throwIfAborted();
    }
  }

  #count(machine: Machine, change: 1 | -1): void {
    this.#taken.set(machine, (this.#taken.get(machine) ?? 0) + change);
    if (change < 0) this.#events.emit('changed');
  }
}

async function answersWithinLease({ host }: Machine, signal: AbortSignal): Promise<boolean> {
  try {
    await despiteHostLoss(() => host.survey(undefined, signal));
    return true;
  } catch (error) {
    signal.throwIfAborted();
    if (!isExpected(error)) throw error;
    return false;
  }
}
