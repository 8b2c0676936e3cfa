/* The caches that outlast a session, here and on other hosts: where they are, how large they may grow, and who uses them. */
import { readdir } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { waitAtMost } from '../core/abort.ts';
import { fallBackTo } from '../core/errors.ts';
import { holderOf } from '../core/lock.ts';
import { isUnder } from '../core/paths.ts';
import { runtimeFolderPath } from '../core/runtime-folder.ts';
import { LOCAL, type Host } from '../hosts/host.ts';
import * as diskSpace from '../hosts/program/disk-space.ts';
import { changedAt, writeFile } from '../hosts/program/files.ts';
import type { HostApi } from '../hosts/protocol.ts';
import { lockFolderOf } from '../rollout/session-folder.ts';

const MB = 1024 ** 2;
const GB = 1024 ** 3;

/** Caches of this size are slow to measure, so that is done only once in `MEASURE_EVERY_MS`. */
const SLOW_TO_MEASURE_BYTES = 64 * MB;
const MEASURE_EVERY_MS = 24 * 3600 * 1000;
/** How long a session's end waits for the caches of another host. */
const REMOTE_TRIM_MS = 120_000;

interface Cache {
  path: string;
  /** Above this size the cache is emptied. */
  mostBytes: number;
  /** Whether the next session would need all of it again, so that `myco clean` leaves it unless told otherwise. */
  isAlwaysNeeded?: boolean;
}

/** The caches of one host. */
export interface HostCaches {
  host: string;
  caches: Cache[];
  files: Pick<HostApi, 'sizeOf' | 'remove' | 'changedAt' | 'writeFile'>;
  /** A file that was last changed when the caches were last measured. */
  stamp: string;
  /** Resolves with why the caches must stay, if they must. */
  reasonToKeep: () => Promise<string | undefined>;
}

function toolCachesIn(mycoHome: string): Cache[] {
  return ['caches', 'caches-home'].map((name) => ({ path: posix.join(mycoHome, name), mostBytes: 10 * GB }));
}

/** The caches of this machine. The session in `endingFolder` does not count as using them. */
export function localCaches(home: string, endingFolder?: string): HostCaches {
  const caches = [
    ...toolCachesIn(home),
    { path: join(home, 'search', 'vectors'), mostBytes: GB },
    { path: join(home, 'search', 'models'), mostBytes: GB, isAlwaysNeeded: true },
    { path: join(runtimeFolderPath(), 'compiled'), mostBytes: 256 * MB, isAlwaysNeeded: true },
  ];
  const reasonToKeep = async (): Promise<string | undefined> => {
    for (const [parent, user] of Object.entries({ sessions: 'session', fleet: 'fleet worker' })) {
      for (const id of await readdir(join(home, parent)).catch(fallBackTo([]))) {
        const folder = join(home, parent, id);
        if (folder !== endingFolder && (await holderOf(lockFolderOf({ folder })))) return `${user} ${id} is running`;
      }
    }
    return undefined;
  };
  const files = { ...diskSpace, changedAt, writeFile };
  return { host: LOCAL, caches, files, stamp: join(home, 'caches-measured'), reasonToKeep };
}

/** Prints the folders of all sessions on a host, and the worktrees of one. `$0` is myco's home there. */
const LIST_SESSION_FOLDERS = 'ls -d "$0"/remote/*/* "$1"* "$2"/trees/*';

/** The caches of a remote host. Other machines' sessions may use them too, so they stay while the host has another session's folder. */
export async function remoteCaches(host: Host): Promise<HostCaches> {
  const { name, api } = host;
  const { mycoHome, mirror, session, work } = await host.layout();
  // A host on which myco itself runs looks after its own tool caches.
  const runsMyco = (await api.changedAt({ path: posix.join(mycoHome, 'sessions') })) !== null;
  const runsWorker = (await api.changedAt({ path: posix.join(mycoHome, 'fleet') })) !== null;
  const toolCaches = runsMyco || runsWorker ? [] : toolCachesIn(mycoHome);
  const reasonToKeep = async (): Promise<string | undefined> => {
    const workPrefix = isUnder(work, session)
      ? work
      : work.slice(0, work.indexOf('remote-', posix.dirname(work).length));
    const argv: [string, ...string[]] = ['sh', '-c', LIST_SESSION_FOLDERS, mycoHome, workPrefix, work];
    const { stdout, ending } = await api.exec({ argv, cwd: '/', timeoutSeconds: 60 });
    if (ending !== 'exited') return 'its sessions could not be listed';
    const other = stdout
      .split('\n')
      .find((path) => path && path !== session && path !== work && !path.endsWith('.git'));
    return other && `a session still has ${other}`;
  };
  const caches = [...toolCaches, { path: mirror, mostBytes: 10 * GB, isAlwaysNeeded: true }];
  return { host: name, caches, files: api, stamp: posix.join(mycoHome, 'remote-caches-measured'), reasonToKeep };
}

/** Empties each cache that has outgrown its bound, unless it is in use. A failure only leaves that for the next time. */
export async function trimCaches({ caches, files, stamp, reasonToKeep }: HostCaches): Promise<void> {
  const trim = async (): Promise<void> => {
    if (Date.now() - ((await files.changedAt({ path: stamp })) ?? 0) < MEASURE_EVERY_MS) return;
    const sized = await Promise.all(caches.map(async (cache) => ({ ...cache, bytes: await files.sizeOf(cache) })));
    const overgrown = sized.filter(({ bytes, mostBytes }) => bytes > mostBytes);
    if (overgrown.length > 0 && (await reasonToKeep())) return;
    for (const { path } of overgrown) await files.remove({ path });
    if (sized.some(({ bytes }) => bytes > SLOW_TO_MEASURE_BYTES)) await files.writeFile({ path: stamp, text: '' });
  };
  await trim().catch(fallBackTo(undefined));
}

/** Trims the caches of this machine and of `remotes`, as the session in `folder` ends. */
export async function trimCachesAfter(home: string, folder: string, remotes: Host[]): Promise<void> {
  const trimOn = (host: Host): Promise<void> =>
    waitAtMost(REMOTE_TRIM_MS, host.whileUp(remoteCaches(host).then(trimCaches)));
  await Promise.all([trimCaches(localCaches(home, folder)), ...remotes.map(trimOn)]);
}
