import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import { expectedMessage, fallBackTo } from '../../core/errors.ts';
import type { HostPool } from '../../hosts/host-pool.ts';
import { terminate } from '../../hosts/termination.ts';
import { localWorkFolder } from '../../hosts/work-folder.ts';
import { processMarkOf } from '../../session/store.ts';
import { standaloneHosts } from '../../session/standalone-hosts.ts';
import { lockSession } from '../../session/lock.ts';
import type { RunRef } from '../protocol.ts';
import { KEEP, sessionsIn, RunCheckout, type WorkerDeps } from './run-checkout.ts';

/** A worker is not told when a run ends. */
const IDLE_MS = 10 * 60_000;

interface Berth {
  station: Promise<RunCheckout>;
  users: number;
  timer?: NodeJS.Timeout;
}

/** A worker's folder, with a station for each run that it has lately worked on. */
export class RunCache {
  readonly #berths = new Map<string, Berth>();
  #opened = 0;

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
    const unlock = await lockSession({ id, folder });
    const others = (await readdir(dirname(folder))).filter((name) => name !== id);
    for (const name of others) await clearIfAbandoned(join(dirname(folder), name), locations);
    return new RunCache(deps, folder, standaloneHosts(locations, config), unlock);
  }

  async atStationOf<T>(run: RunRef, work: (station: RunCheckout) => Promise<T>): Promise<T> {
    const berth = this.#berths.get(run.charter) ?? { station: this.#open(run), users: 0 };
    this.#berths.set(run.charter, berth);
    clearTimeout(berth.timer);
    berth.users++;
    try {
      return await work(await berth.station);
    } finally {
      if (--berth.users === 0 && this.#berths.get(run.charter) === berth)
        berth.timer = setTimeout(() => void this.#vacate(run.charter), IDLE_MS);
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#berths.keys()].map((charter) => this.#vacate(charter)));
    await this.hostPool.close();
    await this.unlock();
    await clearIfAbandoned(this.folder, this.deps.locations);
  }

  async #open(run: RunRef): Promise<RunCheckout> {
    const folder = join(this.folder, `${run.id}-${++this.#opened}`);
    try {
      return await RunCheckout.open(this.deps, run, folder, this.hostPool.local.api);
    } catch (error) {
      this.#berths.delete(run.charter);
      await rm(folder, { recursive: true, force: true });
      throw error;
    }
  }

  async #vacate(charter: string): Promise<void> {
    const berth = this.#berths.get(charter);
    this.#berths.delete(charter);
    clearTimeout(berth?.timer);
    await berth?.station
      .then((station) => station.close())
      .catch((error: unknown) => this.deps.warn(expectedMessage(error)));
  }
}

/** Removes what a worker that is no longer running has left, but for work that is nowhere else. It is only tidying, and so may fail. */
async function clearIfAbandoned(yard: string, locations: Locations): Promise<void> {
  // One that has no claim yet is only just starting.
  if (!existsSync(join(yard, 'locks', '1'))) return;
  const unlock = await lockSession({ id: basename(yard), folder: yard }).catch(fallBackTo(undefined));
  if (!unlock) return;
  const clear = async (): Promise<void> => {
    const stations = (await readdir(yard)).map((name) => join(yard, name));
    const sessions = stations.flatMap(sessionsIn);
    for (const session of sessions) await terminate([], processMarkOf(session));
    if (stations.some((station) => existsSync(join(station, KEEP)))) return;
    const workFolders = sessions.map((session) => localWorkFolder({ ...locations, inGit: false }, session));
    for (const folder of [...workFolders, yard]) await rm(folder, { recursive: true, force: true });
  };
  await clear().catch(fallBackTo(undefined));
  await unlock();
}
