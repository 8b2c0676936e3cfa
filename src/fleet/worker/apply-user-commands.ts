import { ROOT } from '../../core/address.ts';
import { isBug, messageOf } from '../../core/errors.ts';
import type { ControlHandlers } from '../../session/control/handlers.ts';
import type { Session } from '../../session/session.ts';
import type { UserCommand } from '../git/journal-entries.ts';
import type { Checkpoints } from './checkpoints.ts';
import type { UserCommands } from './user-commands.ts';

/** Carries out the orders that are new to a task. Each checkpoint says how far that has got, so none is carried out twice. */
export function obey(
  task: string,
  orders: UserCommands,
  { controls, rollout, stopped }: Session,
  checkpoints: Checkpoints,
): Promise<void> {
  return checkpoints.around(async () => {
    for (const { number, instruction } of orders.to(task, checkpoints.lastOrder)) {
      if (stopped.aborted) return;
      try {
        await carryOut(instruction, controls);
      } catch (error) {
        if (isBug(error)) throw error;
        if (stopped.aborted) return;
        // What is said to the whole plan need not suit each task.
        if (instruction.agent !== ROOT)
          rollout.warn(`What you sent to ${instruction.agent} came too late: ${messageOf(error)}`);
      }
      checkpoints.lastOrder = number;
    }
  });
}

function carryOut(instruction: UserCommand, controls: ControlHandlers): Promise<unknown> {
  switch (instruction.type) {
    case 'steer':
      return controls.steer(instruction);
    case 'pause':
      return controls.pause(instruction);
    case 'cancel':
      return controls.cancel(instruction);
    case 'answer':
      return controls.answer(instruction);
  }
}
