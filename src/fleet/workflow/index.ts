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
import type { BudgetRequest, FleetSettings, Grant, CommandRef, RunInput, RunOutcome } from '../protocol.ts';
import { PlanWorkflow } from './plan-workflow.ts';

/*
 * Temporal replays this folder against the histories of runs that are under way, so a change must keep the commands that it gives
 * for them, or go behind `patched`. test/fleet/replay.test.ts holds it to that.
 */

export async function mycoPlan(input: RunInput): Promise<RunOutcome> {
  const { cancelRequested } = CancellationScope.current();
  // A run that is cancelled stops its tasks itself, and ends with what a resume needs.
  return CancellationScope.nonCancellable(async () => {
    const workflow = new PlanWorkflow(input);
    // oxlint-disable-next-line myco/no-blind-catch -- Temporal rejects this promise to say that the run is cancelled.
    cancelRequested.catch(() => workflow.cancel());
    listenTo(workflow);
    const next = await workflow.run();
    return 'status' in next ? next : continueAsNew<typeof mycoPlan>(next);
  });
}

function listenTo(workflow: PlanWorkflow): void {
  const { budget } = workflow;
  const refuseIfLate = (task: string | undefined): void => {
    const why = task && workflow.whyOutOfReach(task);
    if (why) throw ApplicationFailure.nonRetryable(`/${task} ${why}.`);
  };
  setHandler(
    defineUpdate<void, [Omit<CommandRef, 'number'>]>(MESSAGES.giveOrder),
    (order) => workflow.giveOrder(order),
    {
      validator: ({ task }: Omit<CommandRef, 'number'>) => refuseIfLate(task),
    },
  );
  setHandler(defineUpdate<void, [string]>(MESSAGES.cancelTask), (task) => workflow.cancelTask(task), {
    validator: refuseIfLate,
  });
  setHandler(defineQuery<CommandRef[], [number]>(MESSAGES.ordersAfter), (number) => workflow.ordersAfter(number));
  setHandler(defineSignal<[FleetSettings]>(MESSAGES.changeTerms), (terms) => workflow.changeTerms(terms));
  setHandler(defineSignal<[BudgetRequest]>(MESSAGES.askForMoney), (ask) => budget.hear(ask));
  setHandler(defineQuery<Grant | undefined, [string]>(MESSAGES.grantOf), (task) => budget.grantOf(task));
}
