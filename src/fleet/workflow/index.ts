/*
 * The Temporal workflow of a fleet run. Temporal replays this folder against the histories of running workflows, so a change must issue
 * the same Temporal commands in the same order, or be guarded by `patched`. test/fleet/replay.test.ts checks this.
 */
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
import type {
  BudgetRequest,
  FleetSettings,
  Grant,
  CommandRef,
  NewCommand,
  PlanChange,
  RunInput,
  RunOutcome,
} from '../protocol.ts';
import { PlanWorkflow } from './plan-workflow.ts';

export async function mycoPlan(input: RunInput): Promise<RunOutcome> {
  const { cancelRequested } = CancellationScope.current();
  // Not cancellable, so that a cancelled run can stop its own tasks and still return the outcome that a resume needs.
  return CancellationScope.nonCancellable(async () => {
    const workflow = new PlanWorkflow(input);
    // oxlint-disable-next-line myco/no-blind-catch -- Temporal rejects this promise to say that the run is cancelled.
    cancelRequested.catch(() => workflow.cancel());
    setHandlers(workflow);
    const next = await workflow.run();
    return 'status' in next ? next : continueAsNew<typeof mycoPlan>(next);
  });
}

function setHandlers(workflow: PlanWorkflow): void {
  const { budget } = workflow;
  const refuseIfLate = (task: string | undefined): void => {
    const why = task && workflow.whyTooLate(task);
    if (why) throw ApplicationFailure.nonRetryable(`/${task} ${why}.`);
  };
  setHandler(defineUpdate<void, [NewCommand]>(MESSAGES.sendCommand), (command) => workflow.addCommand(command), {
    validator: ({ task }: NewCommand) => refuseIfLate(task),
  });
  setHandler(defineUpdate<void, [string]>(MESSAGES.cancelTask), (task) => workflow.cancelTask(task), {
    validator: refuseIfLate,
  });
  setHandler(defineUpdate<string[]>(MESSAGES.hold), () => workflow.hold());
  setHandler(defineUpdate<void, [PlanChange | null]>(MESSAGES.revise), (change) => workflow.revise(change));
  setHandler(defineQuery<CommandRef[], [number]>(MESSAGES.commandsAfter), (number) => workflow.commandsAfter(number));
  setHandler(defineSignal<[FleetSettings]>(MESSAGES.changeSettings), (settings) => workflow.changeSettings(settings));
  setHandler(defineSignal<[BudgetRequest]>(MESSAGES.requestBudget), (request) => budget.receiveRequest(request));
  setHandler(defineQuery<Grant | undefined, [string]>(MESSAGES.grantOf), (task) => budget.grantOf(task));
}
