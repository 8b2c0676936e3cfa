import { gatesOf } from '../../workspace/workspace.ts';
import type { OpenTask, Rejection } from '../task.ts';

const ADVICE = 'Find the cause and mend it. Do not weaken the check.';
const SHARED_ADVICE = 'Find the cause and mend it. Other tasks share this folder, so leave alone what is theirs.';

/** Rejects work that fails the plan's `verify` command, or the task's own. */
export async function checkGates({ spec, checkout, deps, records, signal }: OpenTask): Promise<Rejection | undefined> {
  const error = await checkout.runGates(signal);
  const gates = gatesOf(deps.planContext.rules, spec).map((gate) => `\`${gate}\``);
  if (error) records.found({ check: 'gate', outcome: 'failed', detail: error.message });
  else if (gates.length === 0) records.found({ check: 'gate', outcome: 'skipped', detail: 'The task has no gate.' });
  else records.found({ check: 'gate', outcome: 'passed', detail: `It passed ${gates.join(' and ')}.` });
  return error && { error, advice: checkout.branch ? ADVICE : SHARED_ADVICE };
}
