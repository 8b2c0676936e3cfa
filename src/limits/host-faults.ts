import type { Address } from '../core/address.ts';
import { failure, messageOf, MycoError } from '../core/errors.ts';
import { isDiskFull } from '../core/full-disk.ts';
import { isHostLoss, retryOnHostLoss } from '../hosts/host-loss.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Fault, Outages } from './outages.ts';

/** Waits out the faults of the computers that a plan needs: a host that has stayed down, a full disk, and a forge. */
export class HostFaults {
  constructor(
    readonly outages: Outages,
    private readonly state: SessionState,
    private readonly limitMs: number,
  ) {}

  /** The fault that an error shows, if it is one to wait out. A host that has never answered is not: it is probably misconfigured. */
  faultOf(thrown: unknown, hosts: string[] = [...this.state.hosts.keys()]): Fault | undefined {
    const { limitMs, state } = this;
    if (isDiskFull(thrown)) {
      const output = thrown instanceof MycoError ? thrown.output : undefined;
      return { subject: 'disk space', error: failure('DiskFull', messageOf(thrown), { output }), limitMs };
    }
    if (thrown instanceof MycoError && thrown.code === 'ForgeUnavailable')
      return { subject: 'the forge', error: thrown.toJSON(), limitMs };
    const lost = hosts.filter((name) => state.hosts.get(name)?.status === 'down' && state.hosts.get(name)?.hasBeenUp);
    if (!isHostLoss(thrown) || lost.length === 0) return undefined;
    return { subject: `the host ${lost.join(' or ')}`, error: MycoError.from(thrown).toJSON(), limitMs };
  }

  /** Waits until it is the agent's turn to try again. */
  async park(fault: Fault, agent: Address, signal: AbortSignal): Promise<void> {
    this.outages.meet(fault, agent);
    await this.outages.awaitTurn(fault.subject, agent, signal);
  }

  /** Runs `work`, and again after each such fault. `work` must be safe to repeat from any point. */
  async outlast<T>(agent: Address, work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    let fault: Fault | undefined;
    try {
      for (;;) {
        try {
          const result = await retryOnHostLoss(work);
          if (fault) this.outages.end(fault.subject);
          return result;
        } catch (error) {
          const next = this.faultOf(error);
          if (!next) throw error;
          if (fault && fault.subject !== next.subject) this.outages.leave(fault.subject, agent);
          await this.park((fault = next), agent, signal);
          signal.throwIfAborted();
        }
      }
    } finally {
      if (fault) this.outages.leave(fault.subject, agent);
    }
  }
}
