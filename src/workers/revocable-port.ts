import { onAbort, sharedController, withController } from '../core/abort.ts';

type Method = (params: never, signal?: AbortSignal) => Promise<unknown>;

/**
 * Wraps a port so that a crashed worker cannot act behind the back of its successor.
 * `revoke` refuses new calls, cancels the calls under way, and resolves when they have ended.
 */
export function revocable<Port extends Record<keyof Port, Method>>(
  real: Port,
): { port: Port; revoke: () => Promise<unknown> } {
  const revoked = sharedController();
  const underWay = new Set<Promise<unknown>>();
  const guard =
    (method: Method): Method =>
    async (params, signal) => {
      revoked.signal.throwIfAborted();
      const answer = signal
        ? withController(revoked.signal, (stop) => {
            const unhook = onAbort(signal, () => stop.abort(signal.reason));
            return method(params, stop.signal).finally(unhook);
          })
        : method(params, revoked.signal);
      underWay.add(answer);
      return answer.finally(() => underWay.delete(answer));
    };
  return {
    port: Object.fromEntries(Object.entries<Method>(real).map(([name, method]) => [name, guard(method)])) as Port,
    revoke() {
      revoked.abort();
      return Promise.allSettled(underWay);
    },
  };
}
