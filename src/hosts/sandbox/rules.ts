import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import type { Confinement } from '../protocol.ts';

/** What may be done at and under a path. `temp` is a temporary folder that the private one stands in for. */
export interface Rule {
  path: string;
  access: 'read' | 'write' | 'none' | 'temp';
}

/** The sockets of ssh-agent, tmux, Docker and D-Bus are in these, and each is a way out. */
const TEMPORARY = ['/tmp', '/var/tmp'];
const SOCKETS = ['/run', '/var/run/docker.sock'];

/** The rules that make a difference, each after any that it overrides. All their paths are real, and exist. */
export function rulesOf(confinement: Confinement, caches: string[], searchPath: string): Rule[] {
  const { writable, guarded, hidden, visible, temp } = confinement;
  for (const path of [temp, ...writable]) makeIfMissing(path);
  const programs = [dirname(dirname(process.execPath)), ...searchPath.split(':').filter((path) => isAbsolute(path))];
  // Of two rules for one path, the later holds.
  const wanted = new Map<string, Rule['access'] | 'visible'>([
    ...having('visible', [...visible, ...programs, '/etc/resolv.conf']),
    ...having('temp', TEMPORARY),
    ...having('none', [...(process.platform === 'linux' ? SOCKETS : []), ...hidden, runtimeFolder()]),
    ...having('read', guarded),
    ...having('write', [...caches, ...writable]),
  ]);

  const rules: Rule[] = [];
  for (const [path, wish] of [...wanted].sort(([a], [b]) => a.length - b.length)) {
    const around = rules.findLast((rule) => isUnder(path, rule.path))?.access ?? 'read';
    const access = wish !== 'visible' ? wish : around === 'write' ? 'write' : 'read';
    if (access !== around) rules.push({ path, access });
  }
  return rules;
}

function having<Access extends string>(access: Access, paths: string[]): [string, Access][] {
  return paths.filter((path) => existsSync(path)).map((path) => [realpathSync.native(path), access]);
}

/** One that cannot be made is simply not writable, and a write to it says so. */
export function makeIfMissing(folder: string): void {
  if (!existsSync(folder)) orElse(undefined, () => mkdirSync(folder, { recursive: true, mode: 0o700 }));
}
