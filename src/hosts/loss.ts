import { withController } from '../core/abort.ts';
import { isBug, MycoError } from '../core/errors.ts';
import type { Machine } from './machine.ts';

const MAX_REPEATS = 4;

export function isHostLoss(thrown: unknown): boolean {
  return thrown instanceof MycoError && thrown.code === 'HostUnavailable';
}

/** For work that is safe to repeat from any point: if its host dies under it, it starts again on the next. */
export async function despiteHostLoss<T>(work: () => Promise<T>): Promise<T> {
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
  machines: Machine[],
  signal: AbortSignal,
  check?: (machine: Machine) => Promise<unknown>,
): Promise<Machine> {
  return withController(signal, async (over) => {
    const answers = machines.map(async (machine) => {
      await machine.reach({ patiently: true, signal: over.signal });
      await check?.(machine);
      return machine;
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
