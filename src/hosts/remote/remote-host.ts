import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { onAbort, waitAtMost, withController } from '../../core/abort.ts';
import { fallBackTo, isBug, messageOf, MycoError } from '../../core/errors.ts';
import { client } from '../../core/rpc.ts';
import { Supervision, SYSTEM_CLOCK } from '../../core/supervision.ts';
import type { ConnectOptions } from '../host.ts';
import { hostContract, type HostApi } from '../protocol.ts';
import { LinkLoss, openLink, type LinkOptions, type RemoteLink } from './link.ts';
import { Refusal } from './transport.ts';

/** A link is never given up on: a host that is down harms only those who call it. */
const RESTARTS = { intensity: Infinity, periodMs: 120_000, backoffMs: 100 };
/** While calls may still be waiting for it, and once the lease has ended. */
const LONGEST_BACKOFF_MS = { leased: 3000, gone: 30_000 };
const LEAVE_MS = 3000;
/** An outage that is longer than this is not waited out for the sake of tidying up. */
const LAPSE_MS = 3000;

export interface RemoteHostOptions extends Omit<LinkOptions, 'client' | 'openCalls'> {
  /** What the user calls it. */
  label: string;
  /** With why it is down, or with undefined when it is up. */
  onStatus: (error: MycoError | undefined) => void;
  /** A link that was up has been lost. */
  onRestart: (incarnation: number, reason: string) => void;
}

/** The host program on another machine, behind a supervised link. A call that loses its link is picked up on the next. */
export class RemoteHost {
  /** Its calls wait for a link for as long as the lease lasts. */
  readonly api: HostApi = client(hostContract, (...call) => this.#call(...call));
  /** How often it has come back without its files. */
  wipes = 0;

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
  #outage: { error: MycoError; isRefusal: boolean; hasLapsed: boolean; isPastLease: boolean } | undefined;
  #outageTimers: NodeJS.Timeout[] = [];
  #disk: string | undefined;
  #isWindingDown = false;

  constructor(private readonly options: RemoteHostOptions) {}

  get isUp(): boolean {
    return this.#link !== undefined;
  }

  get isDown(): boolean {
    return this.#outage !== undefined;
  }

  /** Resolves once there is a link. It waits for one attempt to make one; or `patiently`, for a host that has been up, out its lease. */
  async reach({ patiently, signal }: ConnectOptions = {}): Promise<void> {
    const failedBefore = this.#failedAttempts;
    const mayReturn = (): boolean => patiently === true && this.#disk !== undefined && !this.#outage?.isPastLease;
    await this.#linked(() => this.#failedAttempts > failedBefore && !mayReturn(), signal);
  }

  /** Waits for a chore only while the host is up, or has only just gone down. Its failure is passed over. */
  whileUp<T>(chore: Promise<T>): Promise<T | undefined> {
    return withController(undefined, async (over) => {
      const lapse = async (): Promise<undefined> => {
        while (!over.signal.aborted && !this.#outage?.hasLapsed) await this.#next('changed', over.signal);
      };
      return Promise.race([chore.catch(fallBackTo(undefined)), lapse()]).finally(() => over.abort());
    });
  }

  /** Calls `listener` when the host has stayed down past its lease, has refused, or has lost its files. Returns the way to stop listening. */
  onGone(listener: (error: MycoError) => void): () => void {
    this.#events.on('gone', listener);
    return () => void this.#events.off('gone', listener);
  }

  /** From now on no call waits for a link that is down. */
  windDown(): void {
    this.#isWindingDown = true;
    this.#events.emit('changed');
  }

  async close(): Promise<void> {
    this.windDown();
    const link = this.#link;
    if (link) {
      // It answers by closing the link, once all that it started has ended.
      link.api.leave().catch(fallBackTo(undefined));
      await waitAtMost(LEAVE_MS, link.ended);
    }
    await this.#supervision.shutdown();
    this.#outageTimers.splice(0).forEach(clearTimeout);
  }

  async #call(method: string, params: unknown, signal?: AbortSignal): Promise<unknown> {
    const id = ++this.#lastCall;
    const { wipes } = this;
    this.#openCalls.add(id);
    try {
      for (let sentTo: string | undefined; ;) {
        const { api, tenancy } = await this.#linked(() => this.#outage?.isPastLease === true, signal);
        if (this.wipes !== wipes) throw this.#wiped();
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

  async #linked(isHopeless: () => boolean, signal: AbortSignal | undefined): Promise<RemoteLink> {
    if (!this.#link) this.#want();
    for (;;) {
      if (this.#link) return this.#link;
      if (this.#outage && (this.#isWindingDown || isHopeless())) throw this.#outage.error;
      if (signal?.aborted)
        throw (
          this.#outage?.error ??
          new MycoError('HostUnavailable', `Interrupted while connecting to ${this.options.label}.`)
        );
      await this.#next('changed', signal);
    }
  }

  #want(): void {
    this.#events.emit('wanted');
    if (this.#isStarted) return;
    this.#isStarted = true;
    const life = (signal: AbortSignal): Promise<void> => withController(signal, (stop) => this.#live(stop));
    void this.#supervision.start({ restart: 'permanent', run: (_incarnation, signal) => life(signal) });
  }

  /** One link, from the attempt to make it to its end. */
  async #live(life: AbortController): Promise<void> {
    try {
      const link = await openLink(
        { ...this.options, client: this.#client, openCalls: () => [...this.#openCalls] },
        life,
      );
      this.#noteDisk(link.disk);
      this.#link = link;
      this.#outage = undefined;
      this.#outageTimers.splice(0).forEach(clearTimeout);
      this.options.onStatus(undefined);
      this.#events.emit('changed');
      const loss = await link.ended;
      this.#link = undefined;
      if (!this.#isWindingDown)
        this.options.onRestart(++this.#linksLost + 1, `The link to ${this.options.label} was lost: ${loss.message}.`);
      this.#goDown(loss);
    } catch (error) {
      if (isBug(error)) throw error;
      this.#failedAttempts++;
      this.#goDown(error);
    } finally {
      life.abort();
    }
  }

  #goDown(cause: unknown): void {
    const { label, leaseSeconds, onStatus } = this.options;
    const isRefusal = cause instanceof Refusal;
    const message = `${label} is down: ${messageOf(cause).replace(/\.$/, '')}.`;
    const error = new MycoError('HostUnavailable', message, { hint: isRefusal ? cause.hint : undefined });
    const before = this.#outage;
    this.#outage = { hasLapsed: false, isPastLease: false, ...before, error, isRefusal };
    if (!before)
      this.#outageTimers = [
        setTimeout(() => this.#lapse(), LAPSE_MS),
        setTimeout(() => this.#giveUpWaiting(), leaseSeconds * 1000),
      ];
    if (!this.#isWindingDown && message !== before?.error.message) onStatus(error);
    if (isRefusal) this.#giveUpWaiting();
    this.#events.emit('changed');
  }

  #lapse(): void {
    if (this.#outage) this.#outage.hasLapsed = true;
    this.#events.emit('changed');
  }

  #noteDisk(disk: string): void {
    const isWiped = this.#disk !== undefined && disk !== this.#disk;
    this.#disk = disk;
    if (!isWiped) return;
    this.wipes++;
    this.#events.emit('gone', this.#wiped());
  }

  #wiped(): MycoError {
    return new MycoError('HostUnavailable', `${this.options.label} has come back without its files.`);
  }

  #giveUpWaiting(): void {
    if (!this.#outage || this.#outage.isPastLease) return;
    this.#outage.isPastLease = true;
    this.#events.emit('gone', this.#outage.error);
    this.#events.emit('changed');
  }

  /** A call cuts the wait short, and only a call ends the wait after a refusal. */
  #backOff(ms: number, signal: AbortSignal | undefined): Promise<void> {
    const longest = LONGEST_BACKOFF_MS[this.#outage?.isPastLease ? 'gone' : 'leased'];
    const isTimed = !this.#outage?.isRefusal && !this.#isWindingDown;
    return withController(signal, async (over) => {
      await waitAtMost(isTimed ? Math.min(ms, longest) : undefined, this.#next('wanted', over.signal));
      over.abort();
    });
  }

  #next(event: 'changed' | 'wanted', signal: AbortSignal | undefined): Promise<void> {
    return once(this.#events, event, { signal }).then(() => undefined, fallBackTo(undefined));
  }
}
