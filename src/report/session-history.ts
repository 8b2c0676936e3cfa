import type { Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { readHistory } from '../rollout/history.ts';
import type { RecordOf, RolloutRecord } from '../rollout/records.ts';
import { SessionFold, type SessionState } from '../rollout/state.ts';
import { tasksCheckedBy } from './planned-tasks.ts';
import { RunningClock } from './running-time.ts';
import { Timeline, type Lane } from './timeline.ts';

type Check = RecordOf<'check'>;

export interface CheckReport extends Pick<Check, 'stage' | 'kind' | 'command' | 'passed' | 'seconds' | 'output'> {
  /** The tasks that the command ran for. Empty for a check of the base, or of the result before it lands. */
  tasks: Address[];
  end: number;
}

export interface RejectionReport extends Pick<ErrorInfo, 'code' | 'message'> {
  /** Whether a check only doubted the work, which uses no attempt. */
  isChallenge: boolean;
}

/** A session's final state, with the earlier events that the state does not keep. Every time is in seconds of running time. */
export interface SessionHistory {
  header: RecordOf<'session'>;
  state: SessionState;
  seconds: number;
  lanes: Map<Address, Lane>;
  checks: CheckReport[];
  /** Why work went back to its worker, each time. */
  rejections: Map<Address, RejectionReport[]>;
  resumes: number[];
}

export async function readSessionHistory(sessionFolder: string, isLive: boolean): Promise<SessionHistory> {
  const state = new SessionFold();
  const [clock, timeline] = [await RunningClock.of(sessionFolder), new Timeline(state)];
  const checks: CheckReport[] = [];
  const rejections = new Map<Address, RejectionReport[]>();
  const resumes: number[] = [];
  const visit = (record: RolloutRecord): void => {
    clock.follow(record);
    timeline.follow(record, clock.seconds);
    if (record.type === 'session.resumed') resumes.push(clock.seconds);
    if (record.type === 'task.returned') {
      const { code, message } = record.error;
      const rejection = { code, message, isChallenge: record.challenges !== undefined };
      rejections.set(record.task, [...(rejections.get(record.task) ?? []), rejection]);
    }
    if (record.type !== 'check') return;
    const { stage, kind, command, passed, seconds, output } = record;
    checks.push({ tasks: tasksCheckedBy(record), stage, kind, command, passed, seconds, end: clock.seconds, output });
  };
  const { header } = await readHistory(sessionFolder, { state, visit });
  if (isLive) clock.advanceTo(Date.now());
  timeline.extendTo(clock.seconds);
  return { header, state, seconds: clock.seconds, lanes: timeline.lanes, checks, rejections, resumes };
}
