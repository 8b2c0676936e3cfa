import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { fallBackTo } from '../core/errors.ts';
import { copyFileBetweenHosts, type HostPath } from '../hosts/copy-between-hosts.ts';
import type { Host } from '../hosts/host.ts';
import type { Git } from './git.ts';

/** A pack with fewer objects than this is unpacked, as `git fetch` does, since each pack slows every later git command. */
const FEWEST_KEPT_PACKED = 100;

const PACK = ['pack-objects', '--revs', '--thin', '--delta-base-offset', '--quiet', '--stdout'];
const KEEP_PACKED = ['index-pack', '--fix-thin', '--stdin'];
/** Unpacks with fsync, as git writes a pack: the rollout is about to name the commit, so its objects must be on disk. */
const UNPACK = ['-c', 'core.fsync=loose-object', '-c', 'core.fsyncMethod=batch', 'unpack-objects', '-q'];

export interface RepoOnHost {
  host: Host;
  git: Git;
}

export interface Transfer {
  commit: string;
  /** Commits that the receiving repository already has. The pack that is sent leaves out their history. */
  except: string[];
  /** More objects to send, with their history. */
  also?: string[];
  /** A folder that the sender's git may write to. */
  outbox: string;
}

/** Copies commits from one repository to another as a pack. No ref changes, and no remote is needed. */
export async function transferCommits(
  from: RepoOnHost,
  to: RepoOnHost,
  { commit, except, also = [], outbox }: Transfer,
): Promise<void> {
  const name = `${randomUUID().slice(0, 13)}.pack`;
  const packed = { api: from.host.api, path: posix.join(outbox, name) };
  const { work } = await to.host.layout();
  const arrived = to.host === from.host ? packed : { api: to.host.api, path: posix.join(work, name) };
  try {
    const stdin = [commit, ...also, ...except.map((known) => `^${known}`)].map((line) => `${line}\n`).join('');
    await from.git.runWithFile(PACK, '>', packed.path, { stdin });
    const within = posix.dirname(outbox);
    const isSmall = (await objectCountOf(packed, within)) < FEWEST_KEPT_PACKED;
    if (arrived !== packed) await copyFileBetweenHosts(packed, arrived, within);
    await to.git.runWithFile(isSmall ? UNPACK : KEEP_PACKED, '<', arrived.path);
  } finally {
    const removals = [...new Set([packed, arrived])].map(({ api, path }) => api.remove({ path }));
    await Promise.all(removals.map((removal) => removal.catch(fallBackTo(undefined))));
  }
}

/** A pack starts with its signature, its version and the number of its objects, in four bytes each. */
async function objectCountOf({ api, path }: HostPath, within: string): Promise<number> {
  const { bytes } = await api.readPiece({ path, offset: 8, length: 4, within });
  return Buffer.from(bytes, 'base64').reduce((count, byte) => count * 256 + byte, 0);
}

/** Filters `objects` down to the ids that the repository has. */
export async function presentIn(git: Git, objects: string[]): Promise<string[]> {
  if (objects.length === 0) return [];
  const listed = await git.run(['cat-file', '--batch-check=%(objectname)'], { stdin: `${objects.join('\n')}\n` });
  return listed.split('\n').filter((line) => !line.includes(' '));
}
