import { isOutOfSpace, MycoError, rootCause } from './errors.ts';

/** How programs say that a disk or a quota is full. */
const SAYS_FULL =
  /No space left on device|\bENOSPC\b(?!: System limit)|Disk quota exceeded|\bEDQUOT\b|Out of diskspace/i;

export function saysDiskIsFull(output: string): boolean {
  return SAYS_FULL.test(output);
}

export function isDiskFull(thrown: unknown): boolean {
  return (thrown instanceof MycoError && thrown.code === 'DiskFull') || isOutOfSpace(rootCause(thrown));
}
