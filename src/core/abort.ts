import { setMaxListeners } from 'node:events';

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

/** Waits until `event` settles, `ms` have passed (if given), or `signal` aborts. */
export function waitAtMost(ms: number | undefined, event: Promise<unknown>, signal?: AbortSignal): Promise<void> {
  return withController(signal, async (controller) => {
    const timer = ms === undefined ? undefined : setTimeout(() => controller.abort(), ms);
    const aborted = new Promise<void>((resolve) => onAbort(controller.signal, resolve));
    await Promise.race([event, aborted]).finally(() => clearTimeout(timer));
  });
}
