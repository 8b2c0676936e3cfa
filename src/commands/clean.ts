import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { loadConfig } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import { expectedMessage, fallBackTo, isBug, MycoError } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { LOCAL, pathOn } from '../hosts/host.ts';
import { terminate } from '../hosts/termination.ts';
import { readHistory } from '../rollout/history.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Git } from '../git/git.ts';
import {
  branchesBySession,
  branchLeftover,
  folderLeftovers,
  reasonToKeepOn,
  type Leftover,
} from '../workspace/leftovers.ts';
import { sessionRef, type SessionRef } from '../rollout/session-folder.ts';
import { findSessionRef, listSummaries, processTagOf, USED_HOSTS } from '../session/store.ts';
import { withHosts, withGit } from '../session/standalone-hosts.ts';
import { lockSession } from '../session/lock.ts';
import type { Surroundings } from '../session/options.ts';

export interface CleanOptions extends Surroundings {
  /** A session id, or a prefix of one. The default is every session of this project. */
  session?: string;
  /** Also removes work that has not merged. */
  force?: boolean;
  /** Only says what would be removed. */
  dryRun?: boolean;
}

interface Item extends Omit<Leftover, 'reasonToKeep'> {
  session: string;
}

export interface Cleaning {
  removed: Item[];
  kept: (Item & { reason: string })[];
}

/** Removes the worktrees and branches that sessions have left. It touches no rollout, and no session that is running. */
export async function clean(options: CleanOptions): Promise<Cleaning> {
  const { cwd = process.cwd(), env = process.env, session } = options;
  const locations = locate(cwd, env);
  const config = loadConfig(locations, env, {});
  const only = session === undefined ? undefined : await findSessionRef(locations, session);
  return withGit(locations, env, async (git) => {
    const branches = locations.inGit ? await branchesBySession(git) : new Map<string, string[]>();
    const ours = (await listSummaries(locations.home, locations.project)).map(({ id }) => id);
    const cleaning: Cleaning = { removed: [], kept: [] };
    for (const id of only ? [only.id] : new Set([...ours, ...branches.keys()])) {
      // `force` skips a session of another checkout or MYCO_HOME unless it is named, since such a session may still need its work.
      const force = options.force && (only !== undefined || ours.includes(id));
      const ref = sessionRef(locations.home, id);
      const sweep = (hostPool: HostPool): Promise<void> =>
        cleanSession(ref, branches.get(id) ?? [], { git, hostPool }, { ...options, force }, cleaning);
      // Given a tag, connecting to a host ends the processes that the session left running there. A dry run must not, so it gives none.
      const tagPrefix = options.dryRun ? undefined : processTagOf(ref.folder);
      await withHosts(locations, config, sweep, { id, tagPrefix });
    }
    return cleaning;
  });
}

async function cleanSession(
  ref: SessionRef,
  branches: string[],
  { git, hostPool }: { git: Git; hostPool: HostPool },
  { force, dryRun }: CleanOptions,
  cleaning: Cleaning,
): Promise<void> {
  const { id: session, folder } = ref;
  const { work } = await hostPool.local.layout();
  const marker = join(folder, USED_HOSTS);
  if (branches.length === 0 && folderLeftovers(work, undefined).length === 0 && !existsSync(marker)) return;

  // The lock keeps a resume from starting on what is being removed.
  const lock = existsSync(folder) ? await lockSession(ref).catch((error: unknown) => MycoError.from(error)) : undefined;
  if (lock instanceof MycoError) {
    if (isBug(lock)) throw lock;
    const reason = lock.code === 'SessionBusy' ? 'its session is running' : lock.message;
    cleaning.kept.push({ session, kind: 'folder', name: work, reason });
    return;
  }
  try {
    const { state } = (await readHistory(folder).catch(fallBackTo(undefined))) ?? {};
    if (!dryRun) await terminate([], processTagOf(folder));
    const leftovers = folderLeftovers(work, state);
    for (const branch of branches) leftovers.push(await branchLeftover(git, branch, state));
    for (const { reasonToKeep, ...leftover } of leftovers) {
      const reason = (!force && reasonToKeep) || (!dryRun && (await tryRemove(leftover, git)));
      if (reason) cleaning.kept.push({ session, ...leftover, reason });
      else cleaning.removed.push({ session, ...leftover });
    }
    if (!state || !existsSync(marker)) return;
    const hosts = [...state.hosts.keys()].filter((host) => host !== LOCAL);
    const found = (await Promise.all(hosts.map((host) => cleanHost(hostPool, host, state, { force, dryRun })))).flat();
    for (const { name, reason } of found) {
      if (reason) cleaning.kept.push({ session, kind: 'folder', name, reason });
      else cleaning.removed.push({ session, kind: 'folder', name });
    }
    if (!dryRun && !found.some(({ reason }) => reason)) await rm(marker);
  } finally {
    await lock?.();
  }
}

/** Removes a leftover folder or branch. Resolves with the reason if that fails, as it does for a branch that is checked out. */
async function tryRemove({ kind, name }: Leftover, git: Git): Promise<string | undefined> {
  if (kind === 'folder') return git.api.remove({ path: name }).then(() => undefined, expectedMessage);
  const { ok, output } = await git.attempt(['branch', '--delete', '--force', name]);
  return ok ? undefined : output;
}

/** Removes the session's folders on a host, all of them or none. */
async function cleanHost(
  hostPool: HostPool,
  hostName: string,
  state: SessionState,
  { force, dryRun }: CleanOptions,
): Promise<{ name: string; reason?: string }[]> {
  try {
    const host = hostPool.get(hostName);
    const { session, work } = await host.layout();
    const paths: string[] = [];
    for (const path of isUnder(work, session) ? [session] : [session, work])
      if ((await host.api.changedAt({ path })) !== null) paths.push(path);
    const reason = force || paths.length === 0 ? undefined : await reasonToKeepOn(host, work, state);
    if (!reason && !dryRun) for (const path of paths) await host.api.remove({ path });
    return paths.map((path) => ({ name: pathOn(hostName, path), reason }));
  } catch (error) {
    return [{ name: pathOn(hostName, ''), reason: expectedMessage(error) }];
  }
}
