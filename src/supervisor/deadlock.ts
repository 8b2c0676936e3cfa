import type { Address } from '../core/address.ts';

/** The agents that one agent is waiting for. */
export interface Blockage {
  /** Only agents that have not ended. */
  on: Address[];
  until: 'all' | 'any';
}

/**
 * The agents that `start` waits for, directly or not, and that can never end. Empty if `start` itself can go on.
 * `blockageOf` gives undefined for an agent that is free to make progress.
 */
export function findDeadlock(start: Address, blockageOf: (agent: Address) => Blockage | undefined): Address[] {
  const stuck = new Map<Address, Blockage>();
  const reached = new Set([start]);
  for (const agent of reached) {
    const blockage = blockageOf(agent);
    if (blockage?.on.length) stuck.set(agent, blockage);
    for (const target of blockage?.on ?? []) reached.add(target);
  }

  // Remove each agent whose wait can end, until nothing changes. The agents that remain wait on each other.
  const isFree = (agent: Address): boolean => !stuck.has(agent);
  for (let before = Infinity; stuck.size < before;) {
    before = stuck.size;
    for (const [agent, { on, until }] of [...stuck].reverse()) {
      if (until === 'all' ? on.every(isFree) : on.some(isFree)) stuck.delete(agent);
    }
  }
  return stuck.has(start) ? [...stuck.keys()] : [];
}
