import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import { expectedMessage, fallBackTo } from '../../core/errors.ts';
import { claimsIn } from '../../core/lock.ts';
import type { HostPool } from '../../hosts/host-pool.ts';
import { terminate } from '../../hosts/termination.ts';
import { localWorkFolder } from '../../hosts/work-folder.ts';
import { lockFolderOf } from '../../rollout/session-folder.ts';
import { localCaches, trimCaches } from '../../session/caches.ts';
import { processTagOf } from '../../session/store.ts';
import { standaloneHosts } from '../../session/standalone-hosts.ts';
import { lockSession } from '../../session/lock.ts';
import type { RunRef } from '../protocol.ts';
import { MergeActivity } from './merge-activity.ts';
import { KEEP_FILE, sessionsIn, RunCheckout, type WorkerDeps } from './run-checkout.ts';

/** A run's checkout is removed after this long unused, because a fleet worker is not told when a run ends. */
const IDLE_MS = 10 * 60_000;

export interface OpenRun {
  checkout: RunCheckout;
  merger: MergeActivity;
}

interface CachedRun {
  open: Promise<OpenRun>;
  users: number;
  timer?: NodeJS.Timeout;
}

/** A fleet worker's folder, with a checkout for each run that it has recently worked on. */
export class RunCache {
  /** The cached runs, by the commit of each run's manifest. */
  readonly #runs = new Map<string, CachedRun>();
  #openedCount = 0;

  private constructor(
    readonly deps: WorkerDeps,
    private readonly folder: string,
    private readonly hostPool: HostPool,
    private readonly unlock: () => Promise<void>,
  ) {}

  static async open(deps: WorkerDeps): Promise<RunCache> {
    const { locations, config } = deps;
    const id = randomUUID().slice(0, 8);
    const folder = join(locations.home, 'fleet', id);
    await trimCaches(localCaches(locations.home));
    const unlock = await lockSession({ id, folder });
    const others = (await readdir(dirname(folder))).filter((name) => name !== id);
    for (const name of others) await clearIfAbandoned(join(dirname(folder), name), locations);
    return new RunCache(deps, folder, standaloneHosts(locations, config), unlock);
  }

  async withRun<T>(run: RunRef, work: (open: OpenRun) => Promise<T>): Promise<T> {
    const cached = this.#runs.get(run.charter) ?? { open: this.#open(run), users: 0 };
    this.#runs.set(run.charter, cached);
    clearTimeout(cached.timer);
    cached.users++;
    try {
      return await work(await cached.open);
    } finally {
      if (--cached.users === 0 && this.#runs.get(run.charter) === cached)
        cached.timer = setTimeout(() => void this.#evict(run.charter), IDLE_MS);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#runs.keys()].map((manifestCommit) => this.#evict(manifestCommit)));
    await this.hostPool.close();
    await this.unlock();
    await clearIfAbandoned(this.folder, this.deps.locations);
  }

  async #open(run: RunRef): Promise<OpenRun> {
    const folder = join(this.folder, `${run.id}-${++this.#openedCount}`);
    try {
      const checkout = await RunCheckout.open(this.deps, run, folder, this.hostPool.local.api);
      return { checkout, merger: new MergeActivity(checkout) };
    } catch (error) {
      this.#runs.delete(run.charter);
      await rm(folder, { recursive: true, force: true });
      throw error;
    }
  }

  async #evict(manifestCommit: string): Promise<void> {
    const cached = this.#runs.get(manifestCommit);
    this.#runs.delete(manifestCommit);
    clearTimeout(cached?.timer);
    await cached?.open
      .then(({ checkout, merger }) => merger.close().then(() => checkout.close()))
      .catch((error: unknown) => this.deps.warn(expectedMessage(error)));
  }
}

/** Removes the folder of a fleet worker that has exited, unless it has work that is nowhere else. Failures are ignored. */
async function clearIfAbandoned(workerFolder: string, locations: Locations): Promise<void> {
  // A folder with no lock file belongs to a fleet worker that is just starting.
  if ((await claimsIn(lockFolderOf({ folder: workerFolder })).catch(fallBackTo([]))).length === 0) return;
  const unlock = await lockSession({ id: basename(workerFolder), folder: workerFolder }).catch(fallBackTo(undefined));
  if (!unlock) return;
  const clear = async (): Promise<void> => {
    const checkouts = (await readdir(workerFolder)).map((name) => join(workerFolder, name));
    const sessions = checkouts.flatMap(sessionsIn);
    for (const session of sessions) await terminate([], processTagOf(session));
    if (checkouts.some((checkout) => existsSync(join(checkout, KEEP_FILE)))) return;
    const workFolders = sessions.map((session) => localWorkFolder({ ...locations, inGit: false }, session));
    for (const folder of [...workFolders, workerFolder]) await rm(folder, { recursive: true, force: true });
  };
  await clear().catch(fallBackTo(undefined));
  await unlock();
}
