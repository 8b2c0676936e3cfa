import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { loadConfig } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import { expectedMessage, fallBackTo, isOutOfSpace, MycoError, rootCause } from '../core/errors.ts';
import { holderOf, type Unlock } from '../core/lock.ts';
import { isUnder } from '../core/paths.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { LOCAL, pathOn, type Host } from '../hosts/host.ts';
import { terminate } from '../hosts/termination.ts';
import { readHistory } from '../rollout/history.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Git } from '../git/git.ts';
import { remove, sizeOf } from '../hosts/program/disk-space.ts';
import {
  branchesBySession,
  branchLeftover,
  folderLeftovers,
  reasonToKeepOn,
  type Leftover,
} from '../workspace/leftovers.ts';
import { lockFolderOf, sessionRef, type SessionRef } from '../rollout/session-folder.ts';
import { localCaches } from '../session/caches.ts';
import { findSessionRef, listSummaries, processTagOf, USED_HOSTS } from '../session/store.ts';
import { withHosts, withGit } from '../session/standalone-hosts.ts';
import { lockSession } from '../session/lock.ts';
import type { Surroundings } from '../session/options.ts';
import { cleanCaches, cleanRemoteCaches, type CacheItem } from './clean-caches.ts';

export interface CleanOptions extends Surroundings {
  /** A session id, or a prefix of one. The default is every session of this project. */
  session?: string;
  /** Also removes work that has not merged. */
  force?: boolean;
  /** Also removes the caches that the next session would need again, such as the project's history on other hosts. */
  all?: boolean;
  /** Only says what would be removed. */
  dryRun?: boolean;
}

interface Item {
  session: string;
  kind: Leftover['kind'];
  name: string;
  /** The size of its files. A branch has none, since git frees its objects in its own time. */
  bytes: number;
}

/** An item, with the reason if it was kept. */
type Finding = Item & { reason?: string };

export interface Cleaning {
  removed: Item[];
  kept: (Item & { reason: string })[];
  /** Listed apart, since they belong to no one session. */
  caches: CacheItem[];
  /** The size of all that was removed. */
  bytes: number;
}

/** Removes the worktrees, branches, long output and caches that sessions have left. It touches no rollout or running session. */
export async function clean(options: CleanOptions): Promise<Cleaning> {
  const { cwd = process.cwd(), env = process.env, session } = options;
  const locations = locate(cwd, env);
  const config = loadConfig(locations, env, {});
  const only = session === undefined ? undefined : await findSessionRef(locations, session);
  // Caches go first, since on a full disk git needs room even to delete a branch.
  const caches = only ? [] : await cleanCaches(localCaches(locations.home), options);
  const findings: Finding[] = [];
  await withGit(locations, env, async (git) => {
    const branches = locations.inGit ? await branchesBySession(git) : new Map<string, string[]>();
    const ours = (await listSummaries(locations.home, locations.project)).map(({ id }) => id);
    const usedHosts = only ? [] : await hostsUsedBy(locations.home, ours, options);
    for (const id of only ? [only.id] : new Set([...ours, ...branches.keys()])) {
      // `force` skips a session of another checkout or MYCO_HOME unless it is named, since such a session may still need its work.
      const force = options.force && (only !== undefined || ours.includes(id));
      const ref = sessionRef(locations.home, id);
      const sweep = (hostPool: HostPool): Promise<Finding[]> =>
        cleanSession(ref, branches.get(id) ?? [], { git, hostPool }, { ...options, force });
      // Given a tag, connecting to a host ends the processes that the session left running there. A dry run must not, so it gives none.
      const tagPrefix = options.dryRun ? undefined : processTagOf(ref.folder);
      findings.push(...(await withHosts(locations, config, sweep, { id, tagPrefix })));
    }
    for (const host of usedHosts)
      caches.push(...(await withHosts(locations, config, (pool) => cleanRemoteCaches(pool, host, options))));
  });
  const removed = findings.flatMap(({ reason, ...item }) => (reason ? [] : item));
  const kept = findings.flatMap(({ reason, ...item }) => (reason ? { ...item, reason } : []));
  const freed = [...removed, ...caches.filter(({ reason }) => !reason)];
  return { removed, kept, caches, bytes: freed.reduce((sum, { bytes }) => sum + bytes, 0) };
}

/** The other hosts on which these sessions may have left files, or with `all`, every host that they have used. */
async function hostsUsedBy(home: string, sessions: string[], { all }: CleanOptions): Promise<Set<string>> {
  const hosts = new Set<string>();
  for (const { folder } of sessions.map((id) => sessionRef(home, id))) {
    if (!all && !existsSync(join(folder, USED_HOSTS))) continue;
    const history = await readHistory(folder).catch(fallBackTo(undefined));
    for (const host of history?.state.hosts.keys() ?? []) if (host !== LOCAL) hosts.add(host);
  }
  return hosts;
}

async function cleanSession(
  ref: SessionRef,
  branches: string[],
  { git, hostPool }: { git: Git; hostPool: HostPool },
  options: CleanOptions,
): Promise<Finding[]> {
  const { force, dryRun } = options;
  const { id: session, folder } = ref;
  const { work } = await hostPool.local.layout();
  const marker = join(folder, USED_HOSTS);
  // Saved output is removed without the session's lock, since no session needs its old output to resume.
  const isRunning = (await holderOf(lockFolderOf(ref))) !== undefined;
  const findings = isRunning ? [] : await cleanOutput(hostPool.local, session, dryRun);
  if (branches.length === 0 && folderLeftovers(work, undefined).length === 0 && !existsSync(marker)) return findings;

  // The lock keeps a resume from starting on what is being removed. On a full disk neither this nor a resume can
  // take the lock, so cleaning begins without it, and takes it as soon as there is room.
  let unlock: Unlock | undefined;
  const holdLock = async (): Promise<void> => {
    const canGoOn = (error: unknown): boolean => !isRunning && isOutOfSpace(rootCause(error));
    if (existsSync(folder)) unlock ??= await lockSession(ref).catch(fallBackTo(undefined, canGoOn));
  };
  try {
    await holdLock();
    const { state } = (await readHistory(folder).catch(fallBackTo(undefined))) ?? {};
    if (!dryRun) await terminate([], processTagOf(folder));
    const leftovers = folderLeftovers(work, state);
    for (const branch of branches) leftovers.push(await branchLeftover(git, branch, state));
    for (const { reasonToKeep, ...leftover } of leftovers) {
      const bytes = leftover.kind === 'folder' ? await sizeOf({ path: leftover.name }) : 0;
      const reason = (!force && reasonToKeep) || (!dryRun && (await tryRemove(leftover, git)));
      findings.push({ session, ...leftover, bytes, reason: reason || undefined });
      await holdLock();
    }
    if (!state || !existsSync(marker)) return findings;
    const hosts = [...state.hosts.keys()].filter((host) => host !== LOCAL);
    const found = (await Promise.all(hosts.map((host) => cleanHost(hostPool, host, session, state, options)))).flat();
    if (!dryRun && !found.some(({ reason }) => reason)) await rm(marker);
    return [...findings, ...found];
  } catch (error) {
    if (!(error instanceof MycoError && ['SessionBusy', 'RolloutUnwritable'].includes(error.code))) throw error;
    const reason = error.code === 'SessionBusy' ? 'its session is running' : error.message;
    return [...findings, { session, kind: 'folder', name: work, bytes: await sizeOf({ path: work }), reason }];
  } finally {
    await unlock?.();
  }
}

/** Removes the output that was too long to show, if the session has any on this host. */
async function cleanOutput(host: Host, session: string, dryRun: boolean | undefined): Promise<Finding[]> {
  const path = posix.join((await host.layout()).session, 'output');
  // Starting the local host for each of a project's sessions would be slow.
  const files = host.name === LOCAL ? { sizeOf, remove } : host.api;
  const bytes = await files.sizeOf({ path });
  if (bytes === 0) return [];
  const reason = dryRun ? undefined : await files.remove({ path }).then(() => undefined, expectedMessage);
  return [{ session, kind: 'folder', name: pathOn(host.name, path), bytes, reason }];
}

/** Removes a leftover folder or branch. Resolves with the reason if that fails, as it does for a branch that is checked out. */
async function tryRemove({ kind, name }: Leftover, git: Git): Promise<string | undefined> {
  if (kind === 'folder') return git.api.remove({ path: name }).then(() => undefined, expectedMessage);
  const { ok, output } = await git.attempt(['branch', '--delete', '--force', name]);
  return ok ? undefined : output;
}

/** Removes the session's folders on a host: all of them, or only its output. */
async function cleanHost(
  hostPool: HostPool,
  hostName: string,
  id: string,
  state: SessionState,
  { force, dryRun }: CleanOptions,
): Promise<Finding[]> {
  try {
    const host = hostPool.get(hostName);
    const { session, work } = await host.layout();
    const paths: string[] = [];
    for (const path of isUnder(work, session) ? [session] : [session, work])
      if ((await host.api.changedAt({ path })) !== null) paths.push(path);
    const reason = force || paths.length === 0 ? undefined : await reasonToKeepOn(host, work, state);
    const findings = reason ? await cleanOutput(host, id, dryRun) : [];
    for (const path of paths) {
      const bytes = await host.api.sizeOf({ path });
      if (!reason && !dryRun) await host.api.remove({ path });
      findings.push({ session: id, kind: 'folder', name: pathOn(hostName, path), bytes, reason });
    }
    return findings;
  } catch (error) {
    return [{ session: id, kind: 'folder', name: pathOn(hostName, ''), bytes: 0, reason: expectedMessage(error) }];
  }
}
