import type { RolloutRecord } from '../rollout/records.ts';
import type { SessionEvent } from './options.ts';

/** Passes records on to whoever started the session, holding them back until it is sure to start. */
export class Events {
  #held: SessionEvent[] | undefined = [];

  constructor(
    private readonly listener: ((event: SessionEvent) => void) | undefined,
    private readonly onListenerError: (error: unknown) => void,
  ) {}

  readonly publish = (record: RolloutRecord): void => {
    if (record.type === 'prefix') return;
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
