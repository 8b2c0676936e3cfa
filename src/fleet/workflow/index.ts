import {
  ApplicationFailure,
  CancellationScope,
  continueAsNew,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
} from '@temporalio/workflow';
import { MESSAGES } from '../names.ts';
import type { Ask, FleetTerms, Grant, Order, RunInput, RunOutcome } from '../protocol.ts';
import { Conductor } from './conductor.ts';

/*
 * Temporal replays this folder against the histories of runs that are under way, so a change must keep the commands that it gives
 * for them, or go behind `patched`. test/fleet/replay.test.ts holds it to that.
 */

export async function mycoPlan(input: RunInput): Promise<RunOutcome> {
  const { cancelRequested } = CancellationScope.current();
  // A run that is cancelled stops its tasks itself, and ends with what a resume needs.
  return CancellationScope.nonCancellable(async () => {
    const conductor = new Conductor(input);
    // oxlint-disable-next-line myco/no-blind-catch -- Temporal rejects this promise to say that the run is cancelled.
    cancelRequested.catch(() => conductor.cancel());
    listenTo(conductor);
    const next = await conductor.run();
    return 'status' in next ? next : continueAsNew<typeof mycoPlan>(next);
  });
}

function listenTo(conductor: Conductor): void {
  const { treasury } = conductor;
  const refuseIfLate = (task: string | undefined): void => {
    const why = task && conductor.whyOutOfReach(task);
    if (why) throw ApplicationFailure.nonRetryable(`/${task} ${why}.`);
  };
  setHandler(defineUpdate<void, [Omit<Order, 'number'>]>(MESSAGES.giveOrder), (order) => conductor.giveOrder(order), {
    validator: ({ task }: Omit<Order, 'number'>) => refuseIfLate(task),
  });
  setHandler(defineUpdate<void, [string]>(MESSAGES.cancelTask), (task) => conductor.cancelTask(task), {
    validator: refuseIfLate,
  });
  setHandler(defineQuery<Order[], [number]>(MESSAGES.ordersAfter), (number) => conductor.ordersAfter(number));
  setHandler(defineSignal<[FleetTerms]>(MESSAGES.changeTerms), (terms) => conductor.changeTerms(terms));
  setHandler(defineSignal<[Ask]>(MESSAGES.askForMoney), (ask) => treasury.hear(ask));
  setHandler(defineQuery<Grant | undefined, [string]>(MESSAGES.grantOf), (task) => treasury.grantOf(task));
}
