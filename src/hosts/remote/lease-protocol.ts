import type { Duplex } from 'node:stream';
import * as z from 'zod';

const BEAT_MS = 1000;
/** A link on which nothing has arrived for this long is dead. */
export const SILENCE_SECONDS = 8;

/** Lines that the remote end prints before the protocol begins. Any other early output is from shell start-up files, and is ignored. */
export const HANDSHAKE_LINES = { send: 'myco-host: send the program', ready: 'myco-host: ready' };

/** Wraps the host protocol, so that a call outlives the link that it was made on. */
export const leaseContract = {
  /** The first call. While `tenancy` is unchanged, the host remembers the calls of this client; while `disk` is, it has its files. */
  attach: { params: z.object({ client: z.string() }), result: z.object({ tenancy: z.string(), disk: z.string() }) },
  /** Makes a call of the host protocol. Each `id` runs once, however often it is sent. */
  call: { params: z.object({ id: z.int(), method: z.string(), params: z.unknown().optional() }), result: z.unknown() },
  cancel: { params: z.object({ id: z.int() }), result: z.void() },
  /** The calls that are still waited for. The host stops and forgets all others. */
  keep: { params: z.object({ ids: z.array(z.int()) }), result: z.void() },
  /** Ends the lease now. */
  leave: { params: z.void(), result: z.void() },
};

/**
 * Sends an empty line every second, and calls `onSilence` if no byte arrives, so a slow but busy link does not count as dead.
 * Beats are counted, not timed, so a computer that slept does not drop the link. Returns a function that stops the beats.
 */
export function keepAlive(link: Duplex, onSilence: () => void, onBeat?: () => void): () => void {
  let silentMs = 0;
  const timer = setInterval(() => {
    if ((silentMs += BEAT_MS) > SILENCE_SECONDS * 1000) return onSilence();
    if (link.writable) link.write('\n');
    onBeat?.();
  }, BEAT_MS);
  link.on('data', () => (silentMs = 0));
  return () => clearInterval(timer);
}
