/* Copes with hosts that go down: repeats interrupted work, and picks a host that answers. */
import { withController } from '../core/abort.ts';
import { fallBackTo, isBug, MycoError } from '../core/errors.ts';
import type { Host } from './host.ts';

const MAX_REPEATS = 4;

export function isHostLoss(thrown: unknown): boolean {
  return thrown instanceof MycoError && thrown.code === 'HostUnavailable';
}

/** Runs `work` again if its host dies under it. `work` must be safe to repeat from any point. */
export async function retryOnHostLoss<T>(work: () => Promise<T>): Promise<T> {
  for (let repeats = 0; ; repeats++) {
    try {
      return await work();
    } catch (error) {
      if (!isHostLoss(error) || repeats === MAX_REPEATS) throw error;
    }
  }
}

/** The first host that connects and passes `check`. A host that has been up before is waited for until its lease ends. */
export function firstToAnswer(
  hosts: Host[],
  signal: AbortSignal,
  check?: (host: Host) => Promise<unknown>,
): Promise<Host> {
  return withController(signal, async (race) => {
    const answers = hosts.map(async (host) => {
      await host.connect({ untilLeaseEnds: true, signal: race.signal });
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
      race.abort();
    }
  });
}

/** Runs a clean-up, whose failure must not change the result of a task or a plan. */
export function ignoringFailure(chore: () => Promise<void>): Promise<void> {
  return retryOnHostLoss(chore).catch(fallBackTo(undefined));
}
