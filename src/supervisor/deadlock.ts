import type { Address } from '../core/address.ts';

/** What one agent cannot go on without. */
export interface Blockage {
  /** Those of its targets that have not ended. */
  on: Address[];
  until: 'all' | 'any';
}

/**
 * The agents that `start` waits for, at any remove, and that can never end; none if `start` itself can go on.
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

  // Free whoever can be freed by those who are free already. What is left holds itself up.
  const isFree = (agent: Address): boolean => !stuck.has(agent);
  for (let before = Infinity; stuck.size < before;) {
    before = stuck.size;
    for (const [agent, { on, until }] of [...stuck].reverse()) {
      if (until === 'all' ? on.every(isFree) : on.some(isFree)) stuck.delete(agent);
    }
  }
  return stuck.has(start) ? [...stuck.keys()] : [];
}
