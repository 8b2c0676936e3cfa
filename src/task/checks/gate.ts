import type { OpenTask, Rejection } from '../task.ts';

const ADVICE = 'Find the cause and mend it. Do not weaken the check.';
const SHARED_ADVICE = 'Find the cause and mend it. Other tasks share this folder, so leave alone what is theirs.';

/** Rejects work that fails the plan's `verify` command, or the task's own. */
export async function checkGates({ checkout, signal }: OpenTask): Promise<Rejection | undefined> {
  const error = await checkout.runGates(signal);
  return error && { error, advice: checkout.branch ? ADVICE : SHARED_ADVICE };
}
