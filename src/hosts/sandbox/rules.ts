/* Turns a `Confinement` into the ordered list of path rules that bubblewrap or Seatbelt enforces. */
import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, resolve } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import type { Confinement } from '../protocol.ts';

export type Rule = NonNullable<Confinement['rules']>[number];

/** A rule, or a path whose access depends on the folder around it: `visible` only adds reading, and `unwritable` only takes writing. */
type Wanted = Rule | { path: string; access: 'visible' } | { path: string; access: 'unwritable' };

/** Paths with the sockets of Docker and D-Bus, through which a command could leave the sandbox. */
const SOCKETS = ['/run', '/var/run/docker.sock'];

/**
 * The rules that change the access to a path, each after any rule that it overrides, with links resolved. `hostRules` are the
 * rules for the host's checkout, caches and temporary folders.
 */
export function buildRules(confinement: Confinement, hostRules: Rule[], searchPath: string): Rule[] {
  const { writable, guarded, hidden, visible } = confinement;
  for (const path of writable) makeIfMissing(path);
  const programs = [dirname(dirname(process.execPath)), ...searchPath.split(':').filter((path) => isAbsolute(path))];
  const granted = rulesFor('write', writable);
  const overrides: Wanted[] = [
    ...rulesFor('visible', [...programs.filter(keepsItsName), '/etc/resolv.conf']),
    ...hostRules.filter(({ access }) => access === 'none'),
    ...rulesFor('visible', visible.filter(keepsItsName)),
    ...hostRules.filter(({ access }) => access !== 'none'),
    ...rulesFor('none', [...(process.platform === 'linux' ? SOCKETS : []), ...hidden, runtimeFolder()]),
    ...rulesFor('visible', confinement.readable ?? []),
    ...rulesFor('read', guarded),
    ...(confinement.rules ?? []),
    ...granted,
  ];
  // If two rules have the same path, the later wins.
  const byPath = new Map(overrides.map((wanted) => [wanted.path, wanted]));
  const unwritable = rulesFor('unwritable', confinement.unwritable ?? []).filter(
    ({ path }) => !granted.some((rule) => rule.path === path),
  );

  const rules: Rule[] = [];
  for (const wanted of [...byPath.values(), ...unwritable].sort((a, b) => a.path.length - b.path.length)) {
    const { path, access } = wanted;
    const around = accessAt(path, rules);
    if (access === 'visible') {
      if (isHidden(around)) rules.push({ path, access: 'read' });
    } else if (access === 'unwritable') {
      if (around === 'write') rules.push({ path, access: 'read' });
    } else if (access !== around || access === 'replaced' || wanted.isPinned) rules.push(wanted);
  }
  return rules;
}

export function accessAt(path: string, rules: Rule[]): Rule['access'] {
  return rules.findLast((rule) => isUnder(path, rule.path))?.access ?? 'read';
}

/** Whether a rule with this access hides the path's real content from a sandboxed command. */
export function isHidden(access: Rule['access']): boolean {
  return access === 'none' || access === 'replaced';
}

/**
 * Whether `path` exists, and has the same name once links are resolved. A command may have replaced a visible folder, such
 * as a `PATH` entry in the project, with a link to a secret.
 */
function keepsItsName(path: string): boolean {
  return existsSync(path) && basename(realpathSync.native(path)) === basename(resolve(path));
}

/** A rule for each of `paths` that exists, with links resolved. */
export function rulesFor<Access extends string>(access: Access, paths: string[]): { path: string; access: Access }[] {
  return paths.filter((path) => existsSync(path)).map((path) => ({ path: realpathSync.native(path), access }));
}

/** Creates a folder. A failure is ignored: the folder is then not writable, and a command that writes there gets an error. */
export function makeIfMissing(folder: string): void {
  if (!existsSync(folder)) orElse(undefined, () => mkdirSync(folder, { recursive: true, mode: 0o700 }));
}
