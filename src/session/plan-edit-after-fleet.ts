import { MycoError } from '../core/errors.ts';
import type { SessionState } from '../rollout/state.ts';

/** After a fleet has finished, an edited task runs on the user's machine, which may lack what the fleet had. The error then says so. */
export function explainRefusedEdit({ fleetEnd }: SessionState, taskId: string, error: MycoError): MycoError {
  if (!fleetEnd) return error;
  const cause = `The fleet has finished, so ${taskId} would run on this machine, which cannot run it.`;
  const fix = 'It stays open in the file: run the plan again, which repeats no ticked task.';
  return new MycoError(error.code, `${cause} ${error.message} ${fix}`);
}
