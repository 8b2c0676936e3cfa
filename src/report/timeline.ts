import { parentOf, ROOT, type Address } from '../core/address.ts';
import type { AgentState } from '../core/outcome.ts';
import { known } from '../rollout/facts-helpers.ts';
import type { RolloutRecord } from '../rollout/records.ts';
import type { SessionState } from '../rollout/state.ts';

export type Activity = 'setup' | 'model' | 'tools' | 'gate' | 'merge' | 'waiting';

/** A period in which an agent did one thing. The times are in seconds of running time. */
export interface ActivitySpan {
  activity: Activity;
  start: number;
  end: number;
}

/** One agent's part of the run. */
export interface Lane {
  spawned: number;
  /** Unset until the agent, or its task, has begun. */
  start?: number;
  /** Set while the agent has nothing to do. */
  end?: number;
  spans: ActivitySpan[];
}

const ACTIVITIES: Partial<Record<AgentState, Activity>> = { think: 'model', observe: 'model', act: 'tools' };

/** What each agent was doing, and when. */
export class Timeline {
  readonly lanes = new Map<Address, Lane>();
  readonly #open = new Map<Address, ActivitySpan>();

  constructor(private readonly state: SessionState) {}

  /** Updates the lanes for one record. Call this after `record` has been applied to the session state. */
  follow(record: RolloutRecord, now: number): void {
    switch (record.type) {
      case 'agent.spawned':
        this.lanes.set(record.agent, { spawned: now, start: record.agent === ROOT ? now : undefined, spans: [] });
        if (record.isReviewer) this.#update(parentOf(record.agent) ?? ROOT, now);
        break;
      case 'agent.started':
        known(this.lanes, record.agent).start ??= now;
        break;
      case 'task.started':
        known(this.lanes, record.task).start ??= now;
        this.#update(record.task, now);
        break;
      case 'agent.state':
      case 'agent.restarted':
      case 'agent.ended':
        this.#update(record.agent, now);
        break;
      case 'task.phase':
      case 'task.ended':
        this.#update(record.task, now);
        break;
      case 'session.resumed':
        for (const address of this.#open.keys()) this.#update(address, now);
        break;
      default:
    }
  }

  /** Extends the spans that are still open. */
  extendTo(now: number): void {
    for (const span of this.#open.values()) span.end = now;
  }

  #update(address: Address, now: number): void {
    const lane = this.lanes.get(address);
    if (lane?.start === undefined) return;
    const [activity, current] = [this.#activityOf(address), this.#open.get(address)];
    if (current) current.end = now;
    if (activity === current?.activity) return;
    if (activity) {
      const span = { activity, start: now, end: now };
      lane.spans.push(span);
      this.#open.set(address, span);
    } else this.#open.delete(address);
    lane.end = activity ? undefined : now;
  }

  #activityOf(address: Address): Activity | undefined {
    const [{ state, outcome }, task] = [this.state.agent(address), this.state.tasks.get(address)];
    const phase = task && !task.ending ? (task.phase ?? 'setup') : undefined;
    if (phase === 'gate' && task?.checks.reviewer && !task.checks.evidence.has('review')) return 'waiting';
    if (phase && phase !== 'work') return phase;
    // A worker that is woken after its task has ended can only answer questions, which is no part of the task.
    return outcome || task?.ending ? undefined : (ACTIVITIES[state] ?? 'waiting');
  }
}
