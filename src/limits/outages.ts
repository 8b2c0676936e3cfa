/* Waits out a fault outside the work, such as a provider that is down or a full disk, so that it fails no task. */

import { onAbort } from '../core/abort.ts';
import type { Address } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import type { EntryOf } from '../rollout/records.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { SessionPause } from './session-pause.ts';

/** The gap between two tries doubles from the first to the longest. */
const PROBE_MS = { first: 2000, longest: 60_000 };
/**
 * A provider may state when its limit resets. myco waits for that, plus `RESET_SLACK_MS`, if it is
 * at most this far off or within the fault's `limitMs`.
 */
const LONGEST_RESET_MS = 12 * 3_600_000;
const RESET_SLACK_MS = 5 * 60_000;

export interface Fault {
  /** What is waited for, as the user reads it: a model, a host, the disk or the forge. */
  subject: string;
  error: ErrorInfo;
  /** How long to wait before the session pauses. */
  limitMs: number;
  /** How long until the fault ends, if that has been stated. */
  resetMs?: number;
  /** How long the try took to fail, if that is long enough to count as waiting. */
  triedMs?: number;
}

/** One fault, and the agents that it holds up. They take turns to try again, so that one bad request cannot hide a recovery. */
class Outage {
  readonly agents = new Set<Address>();
  /** Whether the wait has been extended to a stated reset time, which happens only once. */
  isExtended = false;
  isAwaitingReset = false;
  readonly #queue: (() => void)[] = [];
  #gapMs = PROBE_MS.first;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    public error: ErrorInfo,
    /** The time left to wait. It falls by each gap between tries, and not by the clock, so time that the machine slept is left out. */
    public leftMs: number,
  ) {}

  /** Resolves when it is the caller's turn to try, when the outage ends, or when `signal` aborts. */
  turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const release = (): void => resolve(unhook());
      this.#queue.push(release);
      const unhook = onAbort(signal, () => {
        this.#queue.splice(this.#queue.indexOf(release), 1);
        resolve();
      });
    });
  }

  probeAfter(ms = this.#gapMs): void {
    clearTimeout(this.#timer);
    const gapMs = Math.min(ms, this.leftMs);
    this.#timer = setTimeout(() => {
      this.leftMs -= gapMs;
      this.isAwaitingReset = false;
      this.#gapMs = Math.min(2 * this.#gapMs, PROBE_MS.longest);
      if (this.leftMs <= 0) return this.end();
      this.#queue.shift()?.();
      this.probeAfter();
    }, gapMs);
  }

  end(): void {
    clearTimeout(this.#timer);
    for (const release of this.#queue.splice(0)) release();
  }
}

/** The faults that a session is waiting out. Each has a record for its beginning and one for its end. */
export class Outages {
  readonly #open = new Map<string, Outage>();

  constructor(
    private readonly rollout: Rollout,
    private readonly sessionPause: SessionPause,
  ) {
    sessionPause.onBegin = () => this.releaseAll();
  }

  /** The agents that an outage of `subject` has held up. Empty if there is no such outage. */
  agentsAt(subject: string): ReadonlySet<Address> {
    return this.#open.get(subject)?.agents ?? new Set();
  }

  isAwaitingReset(subject: string): boolean {
    return this.#open.get(subject)?.isAwaitingReset ?? false;
  }

  /** Notes that `agent` has met a fault, which begins an outage unless one is open. */
  meet({ subject, error, limitMs, resetMs = 0, triedMs = 0 }: Fault, agent: Address): void {
    const known = this.#open.get(subject);
    const outage = known ?? new Outage(error, limitMs);
    this.#open.set(subject, outage);
    outage.error = error;
    if (known?.agents.has(agent)) outage.leftMs -= triedMs / outage.agents.size;
    outage.agents.add(agent);

    const isTooFarOff = resetMs > Math.max(limitMs, LONGEST_RESET_MS);
    const isExtended = !isTooFarOff && limitMs > 0 && resetMs > outage.leftMs && !outage.isExtended;
    if (isTooFarOff) outage.leftMs = 0;
    if (isExtended) Object.assign(outage, { isExtended, leftMs: resetMs + RESET_SLACK_MS });
    if (outage.leftMs <= 0) return;
    outage.isAwaitingReset ||= resetMs > 0;
    if (resetMs > 0 || !known) outage.probeAfter(resetMs || undefined);
    if (isExtended || !known) recordOutage({ subject, error, until: Date.now() + outage.leftMs }, this.rollout);
  }

  /** Resolves when `agent` may try `subject` again. If the wait has run out, pauses the session, and resolves only when `signal` aborts. */
  async awaitTurn(subject: string, agent: Address, signal: AbortSignal): Promise<void> {
    const outage = this.#open.get(subject);
    if (!outage || signal.aborted) return;
    outage.agents.add(agent);
    if (outage.leftMs > 0 && !this.sessionPause.isPending) await outage.turn(signal);
    else this.sessionPause.begin(MycoError.fromJSON(outage.error));
    if (this.sessionPause.isPending) await this.sessionPause.block(agent, signal);
  }

  /** Ends the outage of `subject`, if there is one, and lets all its agents go on. */
  end(subject: string): void {
    const outage = this.#open.get(subject);
    this.#open.delete(subject);
    outage?.end();
    if (outage) recordOutageEnd(subject, this.rollout);
  }

  /** Notes that `agent` will not try `subject` again. An outage that holds up no one is over. */
  leave(subject: string, agent: Address): void {
    const { agents } = this.#open.get(subject) ?? {};
    if (agents?.delete(agent) && agents.size === 0) this.end(subject);
  }

  /** Lets every waiting agent see that the session is pausing, or has ended. */
  releaseAll(): void {
    for (const outage of this.#open.values()) outage.end();
  }
}

export function recordOutage(fields: Omit<EntryOf<'outage.began'>, 'type'>, rollout: Rollout): void {
  rollout.appendNoWait({ type: 'outage.began', ...fields });
}

/** Records the end of the outage of `subject`, if its beginning is on record. */
export function recordOutageEnd(subject: string, rollout: Rollout): void {
  if (rollout.state.outages.has(subject)) rollout.appendNoWait({ type: 'outage.ended', subject });
}
