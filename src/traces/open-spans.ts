import { createHash } from 'node:crypto';
import type { Attributes } from '@opentelemetry/api';
import { parentOf, ROOT, type Address } from '../core/address.ts';

export interface SpanIds {
  traceId: string;
  spanId: string;
}

/** Why a span failed. `message` is set only if the user has asked for content. */
export interface SpanFailure {
  code: string;
  message?: string;
}

export interface TraceSpan extends SpanIds {
  parent: TraceSpan | SpanIds | undefined;
  name: string;
  /** Milliseconds since the epoch. A span that has no `end` when it is closed ends at the current record. */
  start: number;
  end?: number;
  attributes: Attributes;
  failure?: SpanFailure;
}

/** The kind of an open span. An address has at most one open span of each kind, which is its slot. */
export type SpanSlot =
  | 'run'
  | 'task'
  | 'phase'
  | 'agent'
  | 'request'
  | 'wait'
  | `${'tool' | 'approval' | 'outage'} ${string}`;

type Opening = Pick<TraceSpan, 'name' | 'parent'> &
  Partial<Pick<TraceSpan, 'attributes' | 'start' | 'end' | 'failure'>>;

/** The slots whose spans can have children, outermost first. At one address, each contains the later ones and all unlisted slots. */
const HOLDERS: SpanSlot[] = ['run', 'task', 'phase', 'agent'];

/** The spans that have begun and not ended. Their ids come from the session and the record, so every replay gives the same ids. */
export class OpenSpans {
  session = '';
  /** The time of the current record. */
  time = 0;
  #seq = 0;
  #openedByRecord = 0;
  #ended: TraceSpan[] = [];
  readonly #slots = new Map<Address, Map<SpanSlot, TraceSpan>>();

  /** `outer` is the span of another program, such as a CI job, that holds the whole session. */
  constructor(private readonly outer: SpanIds | undefined) {}

  moveTo({ seq, time }: { seq: number; time: number }): void {
    [this.#seq, this.time, this.#openedByRecord] = [seq, time, 0];
  }

  /** The spans that have ended since the last call. */
  takeEnded(): TraceSpan[] {
    return this.#ended.splice(0);
  }

  get(address: Address, slot: SpanSlot): TraceSpan | undefined {
    return this.#slots.get(address)?.get(slot);
  }

  /** The innermost span that can hold others, at `address` or above it. */
  holderOf(address: Address | null): TraceSpan | undefined {
    if (address === null) return this.get(ROOT, 'run');
    return HOLDERS.map((slot) => this.get(address, slot)).findLast(Boolean) ?? this.holderOf(parentOf(address));
  }

  open(address: Address, slot: SpanSlot, opening: Opening): TraceSpan {
    const span = this.#create(opening);
    this.#slots.set(address, (this.#slots.get(address) ?? new Map<SpanSlot, TraceSpan>()).set(slot, span));
    return span;
  }

  /** Adds a span of which only the end is on record. */
  add(opening: Opening): void {
    this.#end(this.#create(opening));
  }

  /** Ends the span in a slot, if there is one, after those that it holds at its own address. */
  close(address: Address, slot: SpanSlot, failure?: SpanFailure, attributes?: Attributes): void {
    const [slots, span] = [this.#slots.get(address), this.get(address, slot)];
    if (!slots || !span) return;
    const outside = HOLDERS.slice(0, HOLDERS.indexOf(slot) + 1);
    const inside = outside.length > 0 ? [...slots.keys()].filter((other) => !outside.includes(other)) : [];
    // An outage belongs to the session, and outlasts the root's turn.
    for (const other of inside.reverse()) if (!other.startsWith('outage')) this.close(address, other, failure);
    slots.delete(slot);
    if (slots.size === 0) this.#slots.delete(address);
    this.#end(Object.assign(span, { failure, attributes: { ...span.attributes, ...attributes } }));
  }

  closeAll(failure: SpanFailure | undefined): void {
    for (const [address, slots] of [...this.#slots].reverse())
      for (const slot of [...slots.keys()].reverse()) this.close(address, slot, failure);
  }

  #create({ parent = this.outer, ...opening }: Opening): TraceSpan {
    const digest = createHash('sha256')
      .update(`${this.session} ${this.#seq} ${this.#openedByRecord++}`)
      .digest('hex');
    const ids = { traceId: parent?.traceId ?? digest.slice(0, 32), spanId: digest.slice(32, 48) };
    return { start: this.time, attributes: {}, ...opening, parent, ...ids };
  }

  #end(span: TraceSpan): void {
    span.end ??= this.time;
    // A request may be cancelled before its retry is due, and the clocks of a fleet may differ.
    span.start = Math.min(span.start, span.end);
    this.#ended.push(span);
  }
}
