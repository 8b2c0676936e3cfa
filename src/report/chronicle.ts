import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { readHistory } from '../rollout/history.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import { SessionState } from '../rollout/state.ts';
import { tasksCheckedBy } from './charges.ts';
import { RunningClock } from './running-clock.ts';
import { Timeline, type Lane } from './timeline.ts';

export interface CheckReport extends Pick<
  RecordOf<'check'>,
  'stage' | 'kind' | 'command' | 'passed' | 'seconds' | 'output'
> {
  /** Empty for a check of the base, or of the result before it lands. */
  tasks: Address[];
  end: number;
}

export type RejectionReport = Pick<ErrorInfo, 'code' | 'message'>;

/** A session's state, with the past that the state forgets. Every time is in seconds of running time. */
export interface Chronicle {
  header: RecordOf<'session'>;
  state: SessionState;
  seconds: number;
  lanes: Map<Address, Lane>;
  checks: CheckReport[];
  /** Why work went back to its worker, each time. */
  setbacks: Map<Address, RejectionReport[]>;
  resumes: number[];
}

export async function chronicleOf(sessionFolder: string, isLive: boolean): Promise<Chronicle> {
  const state = new SessionState();
  const [clock, timeline] = [await RunningClock.of(sessionFolder), new Timeline(state)];
  const checks: CheckReport[] = [];
  const setbacks = new Map<Address, RejectionReport[]>();
  const resumes: number[] = [];
  const visit = (record: RolloutRecord): void => {
    clock.follow(record);
    timeline.follow(record, clock.seconds);
    if (record.type === 'session.resumed') resumes.push(clock.seconds);
    if (record.type === 'task.returned') {
      const { code, message } = record.error;
      setbacks.set(record.task, [...(setbacks.get(record.task) ?? []), { code, message }]);
    }
    if (record.type !== 'check') return;
    const { stage, kind, command, passed, seconds, output } = record;
    checks.push({ tasks: tasksCheckedBy(record), stage, kind, command, passed, seconds, end: clock.seconds, output });
  };
  const { header } = await readHistory(sessionFolder, { state, visit });
  if (isLive) clock.advanceTo(Date.now());
  timeline.extendTo(clock.seconds);
  return { header, state, seconds: clock.seconds, lanes: timeline.lanes, checks, setbacks, resumes };
}
