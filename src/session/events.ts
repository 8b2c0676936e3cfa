import type { RolloutRecord } from '../rollout/records.ts';

/** Something that happened in a session: one record of its rollout, other than those that only hold bulk. */
export type SessionEvent = Exclude<RolloutRecord, { type: 'prefix' | 'plan.commissioned' }>;

export function isEvent(record: RolloutRecord): record is SessionEvent {
  return record.type !== 'prefix' && record.type !== 'plan.commissioned';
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
