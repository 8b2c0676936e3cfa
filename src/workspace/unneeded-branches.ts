import { isWithin, type Address } from '../core/address.ts';
import { holdsUnlandedWork } from '../rollout/plan-facts.ts';
import type { SessionState } from '../rollout/state.ts';

/** Ends the name of the branch that keeps the work of a task's earlier try. */
export const EARLIER = '+earlier';

/** The branches that are no longer needed once the task `top` has ended: its own, and those of subplans and children below it. */
export function unneededBranches({ plans, tasks }: SessionState, top: Address): string[] {
  const below = [...plans].filter(
    ([owner, { started }]) => isWithin(owner, top) && (owner !== top || started.file !== null),
  );
  const addresses = [top, ...below.flatMap(([, { started }]) => started.tasks.map(({ task }) => task))];
  const done = addresses.flatMap((address) => tasks.get(address) ?? []).filter(({ status }) => status === 'done');
  return [
    ...done.map(({ address, wasHeld, started }) => (!wasHeld || address !== top) && started?.branch),
    ...done.map(({ retries, started }) => retries.length > 0 && started?.branch && started.branch + EARLIER),
    ...below.map(([, plan]) => !holdsUnlandedWork(plan) && plan.started.branch),
  ].filter((branch) => typeof branch === 'string');
}
