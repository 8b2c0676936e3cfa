import { ROOT } from '../../core/address.ts';
import { isBug, messageOf } from '../../core/errors.ts';
import type { ControlHandlers } from '../../session/control/handlers.ts';
import type { Session } from '../../session/session.ts';
import type { UserCommand } from '../git/journal-entries.ts';
import type { Checkpoints } from './checkpoints.ts';
import type { UserCommands } from './user-commands.ts';

/** Applies the user commands that are new to a task. Each checkpoint stores the last number applied, so none is applied twice. */
export function applyUserCommands(
  task: string,
  commands: UserCommands,
  { controls, rollout, stopped }: Session,
  checkpoints: Checkpoints,
): Promise<void> {
  return checkpoints.around(async () => {
    for (const { number, command } of commands.forTask(task, checkpoints.lastOrder)) {
      if (stopped.aborted) return;
      try {
        await apply(command, controls);
      } catch (error) {
        if (isBug(error)) throw error;
        if (stopped.aborted) return;
        // A command sent to the whole plan may not apply to this task, and that is not worth a warning.
        if (command.agent !== ROOT)
          rollout.warn(`What you sent to ${command.agent} came too late: ${messageOf(error)}`);
      }
      checkpoints.lastOrder = number;
    }
  });
}

function apply(command: UserCommand, controls: ControlHandlers): Promise<unknown> {
  switch (command.type) {
    case 'steer':
      return controls.steer(command);
    case 'pause':
      return controls.pause(command);
    case 'cancel':
      return controls.cancel(command);
    case 'answer':
      return controls.answer(command);
  }
}
