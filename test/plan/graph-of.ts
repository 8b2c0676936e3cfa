import type { Plan } from '../../src/plan/plan.ts';

/** `b? < a` is an optional task that waits for `a`, and `a!` is done. */
export function graphOf({ tasks }: Pick<Plan, 'tasks'>): string[] {
  return tasks.map(
    ({ id, done, optionalReason, after }) =>
      `${id}${done ? '!' : ''}${optionalReason ? '?' : ''}${after.length ? ` < ${after.join(' ')}` : ''}`,
  );
}
