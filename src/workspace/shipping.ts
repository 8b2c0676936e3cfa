import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { fallBackTo } from '../core/errors.ts';
import { carryFile } from '../hosts/ferry.ts';
import type { Machine } from '../hosts/machine.ts';
import type { Git } from './git.ts';

/** A repository on some machine. */
export interface Depot {
  machine: Machine;
  git: Git;
}

export interface Cargo {
  commit: string;
  /** What the receiver has already. */
  except: string[];
  /** More objects to send, with their history. */
  also?: string[];
  /** No two shipments from one repository may have the same at once. */
  label: string;
  /** A folder that the sender's git may write to. */
  outbox: string;
}

/** Gives one repository the objects of another, as a bundle. No ref of the receiver changes, and no remote is needed. */
export async function ship(from: Depot, to: Depot, { commit, except, also = [], label, outbox }: Cargo): Promise<void> {
  const name = `${randomUUID().slice(0, 13)}.bundle`;
  const packed = { host: from.machine.host, path: posix.join(outbox, name) };
  const { work } = await to.machine.layout();
  const arrived = to.machine === from.machine ? packed : { host: to.machine.host, path: posix.join(work, name) };
  // A bundle holds only what a ref names.
  const ref = `refs/myco/outgoing/${label}`;
  await from.git.run(['update-ref', ref, commit]);
  try {
    const stdin = [...also, ...except.map((known) => `^${known}`)].map((line) => `${line}\n`).join('');
    await from.git.run(['bundle', 'create', '--quiet', packed.path, ref, '--stdin'], {
      stdin,
    });
    if (arrived !== packed) await carryFile(packed, arrived, posix.dirname(outbox));
    await to.git.run(['bundle', 'unbundle', arrived.path]);
  } finally {
    const removals = [...new Set([packed, arrived])].map(({ host, path }) => host.remove({ path }));
    const chores = [from.git.attempt(['update-ref', '-d', ref]), ...removals];
    await Promise.all(chores.map((chore) => chore.catch(fallBackTo(undefined))));
  }
}

/** Those of the objects that a repository has. */
export async function presentIn(git: Git, objects: string[]): Promise<string[]> {
  if (objects.length === 0) return [];
  const listed = await git.run(['cat-file', '--batch-check=%(objectname)'], { stdin: `${objects.join('\n')}\n` });
  return listed.split('\n').filter((line) => !line.includes(' '));
}
