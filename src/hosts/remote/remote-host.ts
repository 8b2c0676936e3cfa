import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { onAbort, waitAtMost, withController } from '../../core/abort.ts';
import { fallBackTo, isBug, messageOf, MycoError } from '../../core/errors.ts';
import { client } from '../../core/rpc.ts';
import { Supervision, SYSTEM_CLOCK } from '../../core/supervision.ts';
import { WakingTimer } from '../../core/waking-timer.ts';
import type { ConnectOptions } from '../host.ts';
import { hostContract, type HostApi } from '../protocol.ts';
import { LinkLoss, openLink, type LinkOptions, type RemoteLink } from './link.ts';
import { HostRefusal } from './transport.ts';

/** The policy for reconnecting, which never gives up, since a host that is down affects only the calls to it. */
const RESTARTS = { intensity: Infinity, periodMs: 120_000, backoffMs: 100 };
/** The longest wait between attempts: during the lease, when calls may be waiting, and after it. */
const LONGEST_BACKOFF_MS = { leased: 3000, gone: 30_000 };
const LEAVE_MS = 3000;
/** How long `whileUp` waits for a host that has gone down. */
const GRACE_MS = 3000;

export interface RemoteHostOptions extends Omit<LinkOptions, 'client' | 'openCalls'> {
  /** The host's name, for messages. */
  label: string;
  /** Called with the reason when the host is down, and with undefined when it is up. */
  onStatus: (error: MycoError | undefined) => void;
  /** Called when a link that was up has been lost. */
  onRestart: (incarnation: number, reason: string) => void;
}

/**
 * The host program on a remote host, behind a supervised link. A call that loses its link continues on the next link.
 * `Host` documents the members of the same names.
 */
export class RemoteHost {
  readonly api: HostApi = client(hostContract, (...call) => this.#call(...call));
  diskResets = 0;

  readonly #supervision = new Supervision(RESTARTS, {
    ...SYSTEM_CLOCK,
    sleep: (ms, signal) => this.#backOff(ms, signal),
  });
  readonly #events = new EventEmitter<{ changed: []; wanted: []; gone: [MycoError] }>().setMaxListeners(0);
  readonly #client = randomUUID();
  readonly #openCalls = new Set<number>();
  #lastCall = 0;
  #isStarted = false;
  #link: RemoteLink | undefined;
  #linksLost = 0;
  #failedAttempts = 0;
  #outage: { error: MycoError; isRefusal: boolean; isPastGrace: boolean; isPastLease: boolean } | undefined;
  #outageTimers: WakingTimer[] = [];
  #disk: string | undefined;
  #isClosing = false;

  constructor(private readonly options: RemoteHostOptions) {}

  get isUp(): boolean {
    return this.#link !== undefined;
  }

  get isDown(): boolean {
    return this.#outage !== undefined;
  }

  async connect({ untilLeaseEnds = false, signal }: ConnectOptions = {}): Promise<void> {
    const failedBefore = this.#failedAttempts;
    const mayReturn = (): boolean => untilLeaseEnds && this.#disk !== undefined && !this.#outage?.isPastLease;
    await this.#waitForLink(() => this.#failedAttempts > failedBefore && !mayReturn(), signal);
  }

  whileUp<T>(work: Promise<T>): Promise<T | undefined> {
    return withController(undefined, async (controller) => {
      const graceEnded = async (): Promise<undefined> => {
        while (!controller.signal.aborted && !this.#outage?.isPastGrace)
          await this.#nextEvent('changed', controller.signal);
      };
      return Promise.race([work.catch(fallBackTo(undefined)), graceEnded()]).finally(() => controller.abort());
    });
  }

  onGone(listener: (error: MycoError) => void): () => void {
    this.#events.on('gone', listener);
    return () => void this.#events.off('gone', listener);
  }

  /** Starts closing: from now on no call waits for a link that is down. */
  beginClose(): void {
    this.#isClosing = true;
    this.#events.emit('changed');
  }

  async close(): Promise<void> {
    this.beginClose();
    const link = this.#link;
    if (link) {
      // The host answers by closing the link, once all that it started has ended.
      link.api.leave().catch(fallBackTo(undefined));
      await waitAtMost(LEAVE_MS, link.ended);
    }
    await this.#supervision.shutdown();
    for (const timer of this.#outageTimers.splice(0)) timer.clear();
  }

  async #call(method: string, params: unknown, signal?: AbortSignal): Promise<unknown> {
    const id = ++this.#lastCall;
    const { diskResets } = this;
    this.#openCalls.add(id);
    try {
      for (let sentTo: string | undefined; ;) {
        const { api, tenancy } = await this.#waitForLink(() => this.#outage?.isPastLease === true, signal);
        if (this.diskResets !== diskResets) throw this.#filesLostError();
        if (sentTo !== undefined && sentTo !== tenancy) {
          const message = `The host program on ${this.options.label} was killed or outran its lease, and all that it ran has ended.`;
          throw new MycoError('HostUnavailable', message);
        }
        sentTo = tenancy;
        const answer = api.call({ id, method, params });
        const unhook = onAbort(signal, () => void api.cancel({ id }).catch(fallBackTo(undefined)));
        try {
          return await answer;
        } catch (error) {
          if (!(error instanceof LinkLoss)) throw error;
        } finally {
          unhook();
        }
      }
    } finally {
      this.#openCalls.delete(id);
    }
  }

  async #waitForLink(shouldGiveUp: () => boolean, signal: AbortSignal | undefined): Promise<RemoteLink> {
    if (!this.#link) this.#requestLink();
    for (;;) {
      if (this.#link) return this.#link;
      if (this.#outage && (this.#isClosing || shouldGiveUp())) throw this.#outage.error;
      const interrupted = `Interrupted while connecting to ${this.options.label}.`;
      if (signal?.aborted) throw this.#outage?.error ?? new MycoError('HostUnavailable', interrupted);
      await this.#nextEvent('changed', signal);
    }
  }

  #requestLink(): void {
    this.#events.emit('wanted');
    if (this.#isStarted) return;
    this.#isStarted = true;
    const runLink = (signal: AbortSignal): Promise<void> => withController(signal, (stop) => this.#runLink(stop));
    void this.#supervision.start({ restart: 'permanent', run: (_incarnation, signal) => runLink(signal) });
  }

  /** Opens one link, and returns when the attempt fails or the link ends. */
  async #runLink(controller: AbortController): Promise<void> {
    try {
      const options = { ...this.options, client: this.#client, openCalls: () => [...this.#openCalls] };
      const link = await openLink(options, controller);
      this.#noteDisk(link.disk);
      this.#link = link;
      this.#outage = undefined;
      for (const timer of this.#outageTimers.splice(0)) timer.clear();
      this.options.onStatus(undefined);
      this.#events.emit('changed');
      const loss = await link.ended;
      this.#link = undefined;
      if (!this.#isClosing)
        this.options.onRestart(++this.#linksLost + 1, `The link to ${this.options.label} was lost: ${loss.message}.`);
      this.#goDown(loss);
    } catch (error) {
      if (isBug(error)) throw error;
      this.#failedAttempts++;
      this.#goDown(error);
    } finally {
      controller.abort();
    }
  }

  #goDown(cause: unknown): void {
    const { label, leaseSeconds, onStatus } = this.options;
    const isRefusal = cause instanceof HostRefusal;
    const message = `${label} is down: ${messageOf(cause).replace(/\.$/, '')}.`;
    const error = new MycoError('HostUnavailable', message, { hint: isRefusal ? cause.hint : undefined });
    const before = this.#outage;
    this.#outage = { isPastGrace: false, isPastLease: false, ...before, error, isRefusal };
    if (!before)
      this.#outageTimers = [
        new WakingTimer(GRACE_MS, () => this.#endGrace()),
        new WakingTimer(leaseSeconds * 1000, () => this.#giveUpWaiting()),
      ];
    if (!this.#isClosing && message !== before?.error.message) onStatus(error);
    if (isRefusal) this.#giveUpWaiting();
    this.#events.emit('changed');
  }

  #endGrace(): void {
    if (this.#outage) this.#outage.isPastGrace = true;
    this.#events.emit('changed');
  }

  #noteDisk(disk: string): void {
    const isWiped = this.#disk !== undefined && disk !== this.#disk;
    this.#disk = disk;
    if (!isWiped) return;
    this.diskResets++;
    this.#events.emit('gone', this.#filesLostError());
  }

  #filesLostError(): MycoError {
    return new MycoError('HostUnavailable', `${this.options.label} has come back without its files.`);
  }

  #giveUpWaiting(): void {
    if (!this.#outage || this.#outage.isPastLease) return;
    this.#outage.isPastLease = true;
    this.#events.emit('gone', this.#outage.error);
    this.#events.emit('changed');
  }

  /** Waits before the next attempt to connect. A new call ends the wait early. After a refusal, only a new call ends it. */
  #backOff(ms: number, signal: AbortSignal | undefined): Promise<void> {
    const longest = LONGEST_BACKOFF_MS[this.#outage?.isPastLease ? 'gone' : 'leased'];
    const isTimed = !this.#outage?.isRefusal && !this.#isClosing;
    return withController(signal, async (controller) => {
      await waitAtMost(isTimed ? Math.min(ms, longest) : undefined, this.#nextEvent('wanted', controller.signal));
      controller.abort();
    });
  }

  #nextEvent(event: 'changed' | 'wanted', signal: AbortSignal | undefined): Promise<void> {
    return once(this.#events, event, { signal }).then(() => undefined, fallBackTo(undefined));
  }
}
