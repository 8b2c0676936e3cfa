import type { MycoError } from '../core/errors.ts';
import type { HostApi } from './protocol.ts';

export const LOCAL = 'local';

/** A path for messages, as `HOST:PATH` if it is on another host. */
export function pathOn(host: string | undefined, path: string): string {
  return host === undefined || host === LOCAL ? path : `${host}:${path}`;
}

/** A host's name as records store it: undefined for the local host. */
export function unlessLocal(host: string): string | undefined {
  return host === LOCAL ? undefined : host;
}

/** The folders that a session uses on one host. */
export interface HostLayout {
  userHome: string;
  mycoHome: string;
  /** The session's folder, which holds long output. */
  session: string;
  /** Holds the session's worktrees. */
  work: string;
  /** The copy of the project's git history, on a host that does not have the user's checkout. */
  mirror: string;
}

export interface ConnectOptions {
  /** Whether to keep trying until the lease ends, if the host has been up before. */
  untilLeaseEnds?: boolean;
  signal?: AbortSignal;
}

/** A host as one session uses it. */
export interface Host {
  readonly name: string;
  /** How many plan tasks the host runs at once. */
  readonly slots: number;
  /** The host's RPC client. If the link is lost, calls wait for a new link until the lease ends. */
  readonly api: HostApi;
  /** False until a connection has failed or been lost. */
  readonly isDown: boolean;
  /** How many times the host has reconnected without its files, as a recreated container does. */
  readonly diskResets: number;
  /** Calls `listener` when the host has stayed down past its lease, or lost its files. Returns a function that unsubscribes. */
  onGone(listener: (error: MycoError) => void): () => void;
  /** Connects, unless already connected. By default, throws as soon as one attempt has failed. */
  connect(options?: ConnectOptions): Promise<void>;
  /** Waits for optional work on the host. Gives undefined if the work fails, or if the host stays down. */
  whileUp<T>(work: Promise<T>): Promise<T | undefined>;
  /** The session's folders on the host. The first call connects to the host. */
  readonly layout: () => Promise<HostLayout>;
}
