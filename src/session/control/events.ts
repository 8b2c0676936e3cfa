import type { Address } from '../../core/address.ts';
import type { Entry, RolloutRecord } from '../../rollout/records.ts';
import type { DraftDelta } from '../../supervisor/run-and-restart.ts';

/** Something that happened in a session: one record of its rollout, except for the two bulky types that hold a system prompt or a whole plan. */
export type SessionEvent = Exclude<RolloutRecord, { type: 'prefix' | 'plan.commissioned' }>;

export interface Subscriber {
  onEvent?: (event: SessionEvent) => void;
  /** Receives every agent's reply text as it streams in. Threads send that text only while a subscriber has `onText`. */
  onText?: (delta: DraftDelta) => void;
}

/** Starts sending streamed text to `listener`, and returns the function that stops it. */
export type TextSource = (listener: (delta: DraftDelta) => void) => () => void;

export function isEvent(record: RolloutRecord): record is SessionEvent {
  return record.type !== 'prefix' && record.type !== 'plan.commissioned';
}

/** The agent, task or plan that an event is about, if there is one. */
export function subjectOf(event: Entry): Address | undefined {
  if ('agent' in event) return event.agent;
  if ('task' in event) return event.task;
  if ('to' in event) return event.to;
  return event.type !== 'session' && 'plan' in event ? event.plan : undefined;
}

/** Publishes a session's events and streamed text to any number of subscribers, in the order in which they subscribed. */
export class Events {
  /** Unset for a run on a fleet, whose agents are in other processes. */
  textSource: TextSource | undefined;
  readonly #listeners = new Set<(event: SessionEvent) => void>();
  readonly #onEvent: (event: SessionEvent) => void;
  #held: SessionEvent[] | undefined = [];

  /** `onEvent` is the first subscriber. Its events are held back until `release`, so a session that fails to start sends it none. */
  constructor(
    onEvent: ((event: SessionEvent) => void) | undefined,
    private readonly onSubscriberError: (error: unknown) => void,
  ) {
    this.#onEvent = this.#guard(onEvent);
    this.#listeners.add((event) => (this.#held ? this.#held.push(event) : this.#onEvent(event)));
  }

  /** Returns the function that unsubscribes. */
  readonly subscribe = ({ onEvent, onText }: Subscriber): (() => void) => {
    const stopText = onText && this.textSource?.(this.#guard(onText));
    const listener = this.#guard(onEvent);
    this.#listeners.add(listener);
    return () => {
      this.#listeners.delete(listener);
      stopText?.();
    };
  };

  readonly publish = (record: RolloutRecord): void => {
    if (!isEvent(record)) return;
    // A listener may subscribe or unsubscribe others.
    for (const listener of Array.from(this.#listeners)) if (this.#listeners.has(listener)) listener(record);
  };

  release(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const event of held) this.#onEvent(event);
  }

  #guard<T>(listener: ((value: T) => void) | undefined): (value: T) => void {
    return (value) => {
      try {
        listener?.(value);
      } catch (error) {
        this.onSubscriberError(error);
      }
    };
  }
}
