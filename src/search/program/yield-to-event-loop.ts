import { setImmediate } from 'node:timers/promises';

const YIELD_EVERY_MS = 50;
let lastYield = 0;

/** Yields to the event loop every 50 ms, so that during a long loop the program answers calls and sees myco exit. */
export async function yieldIfDue(): Promise<void> {
  if (performance.now() - lastYield < YIELD_EVERY_MS) return;
  await setImmediate();
  lastYield = performance.now();
}
