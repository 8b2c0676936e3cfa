import type { MycoError } from '../core/errors.ts';
import type { HostApi } from './protocol.ts';

export const LOCAL = 'local';

/** A path, as a person would look for it. */
export function pathOn(host: string | undefined, path: string): string {
  return host === undefined || host === LOCAL ? path : `${host}:${path}`;
}

/** The name of a host as it goes on record, where this machine has none. */
export function unlessLocal(host: string): string | undefined {
  return host === LOCAL ? undefined : host;
}

/** Where things are on a machine. */
export interface HostLayout {
  userHome: string;
  mycoHome: string;
  /** The session's folder, which holds long output. */
  session: string;
  /** Holds the session's worktrees. */
  work: string;
  /** The copy of the project's history, on a machine that does not have the project. */
  mirror: string;
}

export interface ConnectOptions {
  /** Whether to wait out the lease of a host that has been up. */
  patiently?: boolean;
  signal?: AbortSignal;
}

/** A host as one session uses it. */
export interface Host {
  readonly name: string;
  /** How many tasks of plans it takes at once. */
  readonly slots: number;
  /** Its calls wait out a lost link, for as long as the lease lasts. */
  readonly api: HostApi;
  /** False too while it has not been tried. */
  readonly isDown: boolean;
  /** How often it has come back without its files, as a container that is made again does. */
  readonly wipes: number;
  /** Calls `listener` when it has stayed down past its lease, or been wiped. Returns the way to stop listening. */
  onGone(listener: (error: MycoError) => void): () => void;
  /** Throws as soon as an attempt to connect has failed. */
  reach(how?: ConnectOptions): Promise<void>;
  /** Waits for a chore, unless the host stays down. Gives undefined then, and if the chore fails. */
  whileUp<T>(chore: Promise<T>): Promise<T | undefined>;
  /** Reaches it, the first time. */
  readonly layout: () => Promise<HostLayout>;
}
