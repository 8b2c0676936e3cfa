/** The `MYCO_SLOT` numbers in use. Shared by the whole process, since a fleet worker has one session for each task. */
const inUse = new Set<number>();

/** Reserves a value for `MYCO_SLOT`: the smallest number that no running task has. */
export function takeSlotNumber(): { number: number; release: () => void } {
  let number = 0;
  while (inUse.has(number)) number++;
  inUse.add(number);
  return { number, release: () => void inUse.delete(number) };
}

export function withSlotNumber<T>(work: (slot: number) => Promise<T>): Promise<T> {
  const { number, release } = takeSlotNumber();
  return work(number).finally(release);
}
