import { MycoError } from '../core/errors.ts';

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

/** For work that any of several hosts could have done. */
export function allDown(failures: MycoError[]): MycoError {
  return new MycoError('HostUnavailable', failures.map(({ message }) => message).join(' '), {
    hint: failures[0]?.hint,
  });
}
