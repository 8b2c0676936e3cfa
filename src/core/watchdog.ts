import { fallBackTo } from './errors.ts';

const PING_MS = 1000;

/**
 * Calls `onStall` when a ping has gone unanswered for `seconds`, since a blocked thread or process gives no event.
 * Ticks are counted, not timed, so a laptop that slept does not look stalled. Returns a function that stops watching.
 */
export function watchForStall(ping: () => Promise<unknown>, seconds: number, onStall: () => void): () => void {
  let waitedMs: number | undefined;
  const timer = setInterval(() => {
    if (waitedMs === undefined) {
      waitedMs = 0;
      // A failed ping means that the other end has died, which the caller learns from the link itself.
      ping().then(() => (waitedMs = undefined), fallBackTo(undefined));
    } else if ((waitedMs += PING_MS) >= seconds * 1000) {
      onStall();
    }
  }, PING_MS);
  return () => clearInterval(timer);
}
