import type { ErrorCode, MycoError, Result } from '../src/index.ts';

const NOTHING_WAS_STARTED: ErrorCode[] = [
  'UsageInvalid',
  'ConfigInvalid',
  'PlanInvalid',
  'RepositoryUnfit',
  'SessionNotFound',
  'SessionBusy',
  'AgentNotFound',
];

/** Nothing was started, because something has to be put right first. */
export const UNFIT = 2;

const OF_STATUS: Record<Result['status'], number> = { done: 0, failed: 1, paused: 3, cancelled: 130 };
const OF_SIGNAL = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };

export type StopSignal = keyof typeof OF_SIGNAL;
export const STOP_SIGNALS = Object.keys(OF_SIGNAL) as StopSignal[];

export function exitCodeOfError({ code }: MycoError): number {
  return NOTHING_WAS_STARTED.includes(code) ? UNFIT : 1;
}

export function exitCodeOfRun(status: Result['status'], signal: StopSignal | undefined): number {
  return status === 'cancelled' && signal ? OF_SIGNAL[signal] : OF_STATUS[status];
}
