import { EventEmitter, once } from 'node:events';
import { fallBackTo, isExpected, MycoError } from '../core/errors.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { retryOnHostLoss, firstToAnswer, isHostLoss } from '../hosts/host-loss.ts';
import type { Host } from '../hosts/host.ts';

export interface HostSlot {
  host: Host;
  release(): void;
}

export interface SlotRequest {
  hosts: string[];
  /** The host on which the task already has work. It is waited for until its lease ends. */
  current: string | undefined;
  /** Throws if the host cannot take the task, as one without git cannot. */
  prepare: (host: Host) => Promise<unknown>;
  signal: AbortSignal;
}

/** Shares out the slots of hosts among the tasks of all a session's plans. */
export class Placement {
  readonly #slotsTaken = new Map<Host, number>();
  readonly #events = new EventEmitter<{ changed: [] }>().setMaxListeners(0);

  constructor(
    private readonly hostPool: HostPool,
    private readonly warnOnce: (message: string) => void,
  ) {
    hostPool.onChange(() => this.#events.emit('changed'));
  }

  /** Waits for a slot on whichever of the hosts has the most free. Throws if no host can take the task. */
  async claim({ hosts: names, current, prepare, signal }: SlotRequest): Promise<HostSlot> {
    let hosts = names.map((name) => this.hostPool.get(name));
    for (;;) {
      // A move loses unsaved work, so the task's own host is tried first again after each outage.
      const own = hosts.find(({ name }) => name === current);
      const candidates = own && (await answersWithinLease(own, signal)) ? [own] : hosts;
      const slot = await this.#freeSlot(candidates, signal);
      if (!slot) {
        await firstToAnswer(hosts, signal);
        continue;
      }
      const { host } = slot;
      try {
        await host.connect({ signal });
        await retryOnHostLoss(() => prepare(host));
        return slot;
      } catch (error) {
        slot.release();
        signal.throwIfAborted();
        if (isHostLoss(error) && host.isDown) continue;
        hosts = hosts.filter((other) => other !== host);
        if (hosts.length === 0 || !isExpected(error)) throw error;
        const { message, hint } = MycoError.from(error);
        this.warnOnce(`${host.name} is given no tasks. ${message} ${hint}`);
      }
    }
  }

  /** Waits for a free slot on one of `hosts`, and takes it. Resolves with undefined if every host is down. */
  async #freeSlot(hosts: Host[], signal: AbortSignal): Promise<HostSlot | undefined> {
    const free = (host: Host): number => host.slots - (this.#slotsTaken.get(host) ?? 0);
    for (;;) {
      const [host] = hosts.filter(({ isDown }) => !isDown).sort((a, b) => free(b) - free(a));
      if (!host) return undefined;
      if (free(host) > 0) {
        this.#count(host, 1);
        return { host, release: () => this.#count(host, -1) };
      }
      await once(this.#events, 'changed', { signal }).catch(fallBackTo(undefined));
      signal.throwIfAborted();
    }
  }

  #count(host: Host, change: 1 | -1): void {
    this.#slotsTaken.set(host, (this.#slotsTaken.get(host) ?? 0) + change);
    if (change < 0) this.#events.emit('changed');
  }
}

async function answersWithinLease({ api }: Host, signal: AbortSignal): Promise<boolean> {
  try {
    await retryOnHostLoss(() => api.survey(undefined, signal));
    return true;
  } catch (error) {
    signal.throwIfAborted();
    if (!isExpected(error)) throw error;
    return false;
  }
}
