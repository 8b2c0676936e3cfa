import type { ErrorCode, MycoError, Result } from '../src/index.ts';
import { NotStarted } from '../src/internal.ts';
import { IGNORES_HANG_UP } from './hang-up.ts';

const STARTUP_ERRORS: ErrorCode[] = [
  'UsageInvalid',
  'ConfigInvalid',
  'PlanInvalid',
  'RepositoryUnfit',
  'SessionNotFound',
  'SessionBusy',
  'AgentNotFound',
];

/** The exit code for bad usage, or a plan, config or repository that must be fixed first. */
export const EXIT_NOT_STARTED = 2;

const CODE_BY_STATUS: Record<Result['status'], number> = { done: 0, failed: 1, paused: 3, cancelled: 130 };
const CODE_BY_SIGNAL = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };

export type StopSignal = keyof typeof CODE_BY_SIGNAL;
export const STOP_SIGNALS: StopSignal[] = IGNORES_HANG_UP ? ['SIGINT', 'SIGTERM'] : ['SIGHUP', 'SIGINT', 'SIGTERM'];

export function exitCodeOfError(error: MycoError): number {
  if (error instanceof NotStarted) return error.code === 'Cancelled' ? CODE_BY_STATUS.cancelled : EXIT_NOT_STARTED;
  return STARTUP_ERRORS.includes(error.code) ? EXIT_NOT_STARTED : 1;
}

export function exitCodeOfRun(status: Result['status'], signal: StopSignal | undefined): number {
  return status === 'cancelled' && signal ? CODE_BY_SIGNAL[signal] : CODE_BY_STATUS[status];
}
