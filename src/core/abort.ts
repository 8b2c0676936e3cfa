import { setMaxListeners } from 'node:events';

/** A controller whose signal a whole fan-out may listen to, without Node suspecting a leak. */
export function sharedController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

/** Calls `listener` when the signal aborts, or now if it has. Returns the way to stop listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener('abort', listener, { once: true });
  return () => signal?.removeEventListener('abort', listener);
}

/** Runs `work` with a controller of its own that also follows `parent`, and unhooks it afterwards. */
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

/** Waits for `event`, but for no more than `ms` if that is given, nor past an abort. */
export function waitAtMost(ms: number | undefined, event: Promise<unknown>, signal?: AbortSignal): Promise<void> {
  return withController(signal, async (over) => {
    const timer = ms === undefined ? undefined : setTimeout(() => over.abort(), ms);
    const aborted = new Promise<void>((resolve) => onAbort(over.signal, resolve));
    await Promise.race([event, aborted]).finally(() => clearTimeout(timer));
  });
}
