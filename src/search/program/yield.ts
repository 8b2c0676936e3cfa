import { setImmediate } from 'node:timers/promises';

const STRETCH_MS = 50;
let lastBreak = 0;

/** For a long loop to await, so that the program still answers calls, and notices that myco has gone. */
export async function takeBreakIfDue(): Promise<void> {
  if (performance.now() - lastBreak < STRETCH_MS) return;
  await setImmediate();
  lastBreak = performance.now();
}
