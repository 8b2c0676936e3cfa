import { setMaxListeners } from 'node:events';
import { WakingTimer } from './waking-timer.ts';

/** An AbortController whose signal may have any number of listeners without a leak warning from Node. */
export function sharedController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Calls `listener` when the signal aborts, or at once if it already has. Returns a function that removes the listener. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener('abort', listener, { once: true });
  return () => signal?.removeEventListener('abort', listener);
}

/** Runs `work` with a new AbortController, which also aborts if `parent` does while `work` runs. */
export async function withController<T>(
  parent: AbortSignal | undefined,
  work: (controller: AbortController) => Promise<T>,
): Promise<T> {
  const controller = sharedController();
  const unhook = onAbort(parent, () => controller.abort(parent?.reason));
  try {
    return await work(controller);
  } finally {
    unhook();
  }
}

/** Runs `work` with a signal that aborts after `ms` of waking time, with a `TimeoutError`, or when `parent` does. */
export async function withTimeLimit<T>(
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
  parent?: AbortSignal,
): Promise<T> {
  // Not a `sharedController`, whose signal `fetch` refuses on Node 20.
  const controller = new AbortController();
  const timeout = new DOMException('The operation was aborted due to timeout', 'TimeoutError');
  const timer = new WakingTimer(ms, () => controller.abort(timeout));
  try {
    return await work(parent ? AbortSignal.any([controller.signal, parent]) : controller.signal);
  } finally {
    timer.clear();
  }
}

/** Waits until `event` settles, `ms` of waking time have passed (if given), or `signal` aborts. */
export function waitAtMost(ms: number | undefined, event: Promise<unknown>, signal?: AbortSignal): Promise<void> {
  return withController(signal, async (controller) => {
    const timer = ms === undefined ? undefined : new WakingTimer(ms, () => controller.abort());
    const aborted = new Promise<void>((resolve) => onAbort(controller.signal, resolve));
    await Promise.race([event, aborted]).finally(() => timer?.clear());
  });
}
