import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { fallBackTo } from '../core/errors.ts';
import { copyFileBetweenHosts } from '../hosts/copy-between-hosts.ts';
import type { Host } from '../hosts/host.ts';
import type { Git } from './git.ts';

export interface RepoOnHost {
  host: Host;
  git: Git;
}

export interface Transfer {
  commit: string;
  /** Commits that the receiving repository already has. The git bundle that is sent leaves out their history. */
  except: string[];
  /** More objects to send, with their history. */
  also?: string[];
  /** Names a temporary ref in the sender, so concurrent transfers from one repository need different labels. */
  label: string;
  /** A folder that the sender's git may write to. */
  outbox: string;
}

/** Copies commits from one repository to another as a bundle. No ref of the receiver changes, and no remote is needed. */
export async function transferCommits(
  from: RepoOnHost,
  to: RepoOnHost,
  { commit, except, also = [], label, outbox }: Transfer,
): Promise<void> {
  const name = `${randomUUID().slice(0, 13)}.bundle`;
  const packed = { api: from.host.api, path: posix.join(outbox, name) };
  const { work } = await to.host.layout();
  const arrived = to.host === from.host ? packed : { api: to.host.api, path: posix.join(work, name) };
  // `git bundle` takes refs and not bare commit ids, so give the commit a temporary ref.
  const ref = `refs/myco/outgoing/${label}`;
  await from.git.run(['update-ref', ref, commit]);
  try {
    const stdin = [...also, ...except.map((known) => `^${known}`)].map((line) => `${line}\n`).join('');
    await from.git.run(['bundle', 'create', '--quiet', packed.path, ref, '--stdin'], { stdin });
    if (arrived !== packed) await copyFileBetweenHosts(packed, arrived, posix.dirname(outbox));
    await to.git.run(['bundle', 'unbundle', arrived.path]);
  } finally {
    const removals = [...new Set([packed, arrived])].map(({ api, path }) => api.remove({ path }));
    const cleanups = [from.git.attempt(['update-ref', '-d', ref]), ...removals];
    await Promise.all(cleanups.map((cleanup) => cleanup.catch(fallBackTo(undefined))));
  }
}

/** Filters `objects` down to the ids that the repository has. */
export async function presentIn(git: Git, objects: string[]): Promise<string[]> {
  if (objects.length === 0) return [];
  const listed = await git.run(['cat-file', '--batch-check=%(objectname)'], { stdin: `${objects.join('\n')}\n` });
  return listed.split('\n').filter((line) => !line.includes(' '));
}
