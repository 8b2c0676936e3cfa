/** Of the whole process, since a fleet's worker has a session for each task. */
const inUse = new Set<number>();

/** `MYCO_SLOT`: the smallest number that no running task has. */
export function withSlotNumber<T>(work: (slot: number) => Promise<T>): Promise<T> {
  let slot = 0;
  while (inUse.has(slot)) slot++;
  inUse.add(slot);
  return work(slot).finally(() => inUse.delete(slot));
}
