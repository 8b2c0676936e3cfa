import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import type { Confinement } from '../protocol.ts';

/** What may be done at and under a path. Where it is `replaced`, bubblewrap mounts the writable folder `standIn`. */
export type Rule =
  { path: string; access: 'read' | 'write' | 'none' } | { path: string; access: 'replaced'; standIn: string };

/** A path that must be readable, and is writable if the folder around it is. */
interface Visible {
  path: string;
  access: 'visible';
}

/** The sockets of Docker and D-Bus are in these, and each is a way out. */
const SOCKETS = ['/run', '/var/run/docker.sock'];

/**
 * The rules that make a difference, each after any that it overrides. Their paths have no links in them. `machineRules` are those
 * for the machine's caches and temporary folders.
 */
export function rulesOf(confinement: Confinement, machineRules: Rule[], searchPath: string): Rule[] {
  const { writable, guarded, hidden, visible } = confinement;
  for (const path of writable) makeIfMissing(path);
  const programs = [dirname(dirname(process.execPath)), ...searchPath.split(':').filter((path) => isAbsolute(path))];
  const overrides: (Rule | Visible)[] = [
    ...rulesFor('visible', [...programs, '/etc/resolv.conf']),
    ...machineRules.filter(({ access }) => access === 'none'),
    ...rulesFor('visible', visible),
    ...machineRules.filter(({ access }) => access !== 'none'),
    ...rulesFor('none', [...(process.platform === 'linux' ? SOCKETS : []), ...hidden, runtimeFolder()]),
    ...rulesFor('read', guarded),
    ...rulesFor('write', writable),
  ];
  // Of two wishes for one path, the later holds.
  const byPath = new Map(overrides.map((wish) => [wish.path, wish]));

  const rules: Rule[] = [];
  for (const wish of [...byPath.values()].sort((a, b) => a.path.length - b.path.length)) {
    const around = rules.findLast(({ path }) => isUnder(wish.path, path))?.access ?? 'read';
    const rule: Rule = wish.access === 'visible' ? { ...wish, access: around === 'write' ? 'write' : 'read' } : wish;
    if (rule.access !== around || rule.access === 'replaced') rules.push(rule);
  }
  return rules;
}

/** For those of `paths` that exist, with their links resolved. */
export function rulesFor<Access extends string>(access: Access, paths: string[]): { path: string; access: Access }[] {
  return paths.filter((path) => existsSync(path)).map((path) => ({ path: realpathSync.native(path), access }));
}

/** One that cannot be made is simply not writable, and a write to it says so. */
export function makeIfMissing(folder: string): void {
  if (!existsSync(folder)) orElse(undefined, () => mkdirSync(folder, { recursive: true, mode: 0o700 }));
}
