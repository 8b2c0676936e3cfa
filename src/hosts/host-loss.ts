import { withController } from '../core/abort.ts';
import { isBug, MycoError } from '../core/errors.ts';
import type { Host } from './host.ts';

const MAX_REPEATS = 4;

export function isHostLoss(thrown: unknown): boolean {
  return thrown instanceof MycoError && thrown.code === 'HostUnavailable';
}

/** For work that is safe to repeat from any point: if its host dies under it, it starts again on the next. */
export async function retryOnHostLoss<T>(work: () => Promise<T>): Promise<T> {
  for (let repeats = 0; ; repeats++) {
    try {
      return await work();
    } catch (error) {
      if (!isHostLoss(error) || repeats === MAX_REPEATS) throw error;
    }
  }
}

/** The first of several machines to answer, and to pass `check`. One that has been up is waited for until its lease ends. */
export function firstToAnswer(
  hosts: Host[],
  signal: AbortSignal,
  check?: (host: Host) => Promise<unknown>,
): Promise<Host> {
  return withController(signal, async (over) => {
    const answers = hosts.map(async (host) => {
      await host.reach({ patiently: true, signal: over.signal });
      await check?.(host);
      return host;
    });
    try {
      return await Promise.any(answers);
    } catch (error) {
      signal.throwIfAborted();
      const failures = ((error as AggregateError).errors as unknown[]).map((failure) => MycoError.from(failure));
      const bug = failures.find(isBug);
      if (bug) throw bug;
      const { code = 'HostUnavailable', hint } = failures[0] ?? {};
      throw new MycoError(code, failures.map(({ message }) => message).join(' '), { hint });
    } finally {
      over.abort();
    }
  });
}
