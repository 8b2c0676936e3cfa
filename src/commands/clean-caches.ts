import { expectedMessage } from '../core/errors.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { pathOn } from '../hosts/host.ts';
import { remoteCaches, type HostCaches } from '../session/caches.ts';

interface CacheOptions {
  all?: boolean;
  dryRun?: boolean;
}

export interface CacheItem {
  kind: 'cache';
  name: string;
  bytes: number;
  /** Why the cache was kept, if it was. */
  reason?: string;
}

/** Empties the caches of a host, unless a session may be using them. Empty caches are not listed. */
export async function cleanCaches(
  { host, caches, files, reasonToKeep }: HostCaches,
  { all, dryRun }: CacheOptions,
): Promise<CacheItem[]> {
  const items: CacheItem[] = [];
  for (const { path, mostBytes, isAlwaysNeeded } of caches) {
    const bytes = await files.sizeOf({ path });
    if (bytes <= (isAlwaysNeeded && !all ? mostBytes : 0)) continue;
    // Asked only now, since a session may have started while the cache was being measured.
    let reason = await reasonToKeep();
    if (!reason && !dryRun) reason = await files.remove({ path }).then(() => undefined, expectedMessage);
    items.push({ kind: 'cache', name: pathOn(host, path), bytes, reason });
  }
  return items;
}

/** `cleanCaches` on another host, which may be down, or no longer in the config. */
export async function cleanRemoteCaches(pool: HostPool, host: string, options: CacheOptions): Promise<CacheItem[]> {
  try {
    return await cleanCaches(await remoteCaches(pool.get(host)), options);
  } catch (error) {
    return [{ kind: 'cache', name: pathOn(host, ''), bytes: 0, reason: expectedMessage(error) }];
  }
}
