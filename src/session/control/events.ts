import type { Address } from '../../core/address.ts';
import type { Entry, RolloutRecord } from '../../rollout/records.ts';

/** Something that happened in a session: one record of its rollout, other than those that only hold bulk. */
export type SessionEvent = Exclude<RolloutRecord, { type: 'prefix' | 'plan.commissioned' }>;

export function isEvent(record: RolloutRecord): record is SessionEvent {
  return record.type !== 'prefix' && record.type !== 'plan.commissioned';
}

/** The agent, task or plan that it is about, if there is one. */
export function subjectOf(event: Entry): Address | undefined {
  if ('agent' in event) return event.agent;
  if ('task' in event) return event.task;
  if ('to' in event) return event.to;
  return event.type !== 'session' && 'plan' in event ? event.plan : undefined;
}

/** Passes records on to whoever started the session, holding them back until it is sure to start. */
export class Events {
  #held: SessionEvent[] | undefined = [];

  constructor(
    private readonly listener: ((event: SessionEvent) => void) | undefined,
    private readonly onListenerError: (error: unknown) => void,
  ) {}

  readonly publish = (record: RolloutRecord): void => {
    if (!isEvent(record)) return;
    try {
      if (this.#held) this.#held.push(record);
      else this.listener?.(record);
    } catch (error) {
      this.onListenerError(error);
    }
  };

  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const event of held) this.publish(event);
  }
}
