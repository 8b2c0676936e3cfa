/* Turns a `Confinement` into the ordered list of path rules that bubblewrap or Seatbelt enforces. */
import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, resolve } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import type { Confinement } from '../protocol.ts';

export type Rule = NonNullable<Confinement['rules']>[number];

/** A path that must be readable, and is writable if the folder around it is. */
type Visible = { path: string; access: 'visible' };

/** Paths with the sockets of Docker and D-Bus, through which a command could leave the sandbox. */
const SOCKETS = ['/run', '/var/run/docker.sock'];

/**
 * Like `buildRules`, with the rules of an open checkout and `unwritable`. Their read-only paths count only where a command could
 * otherwise write: one that names a hidden path, or is a link to one, would show it.
 */
export function buildGuardedRules(
  confinement: Confinement,
  ofCheckout: Rule[],
  hostRules: Rule[],
  searchPath: string,
): Rule[] {
  const unwritable = rulesFor('read', confinement.unwritable ?? []);
  const opened = ofCheckout.filter(({ access }) => access !== 'read');
  const unguarded = buildRules(confinement, [...opened, ...hostRules], searchPath);
  if (ofCheckout.length === 0 && unwritable.length === 0) return unguarded;
  const isNeeded = ({ path, access }: Rule): boolean =>
    access !== 'read' || unguarded.findLast((rule) => isUnder(path, rule.path))?.access === 'write';
  const guarded = [...confinement.guarded, ...unwritable.filter(isNeeded).map(({ path }) => path)];
  return buildRules({ ...confinement, guarded }, [...ofCheckout.filter(isNeeded), ...hostRules], searchPath);
}

/**
 * The rules that change the access to a path, each after any rule that it overrides, with links resolved. `hostRules` are the
 * rules for the host's caches and temporary folders.
 */
function buildRules(confinement: Confinement, hostRules: Rule[], searchPath: string): Rule[] {
  const { writable, guarded, hidden, visible } = confinement;
  for (const path of writable) makeIfMissing(path);
  // A command could turn a folder of PATH that it can write into a link to what is hidden.
  const isOwnLink = (path: string): boolean => writable.some((folder) => isUnder(path, folder)) && !isReal(path);
  const onPath = searchPath.split(':').filter((path) => isAbsolute(path) && !isOwnLink(path));
  const programs = [dirname(dirname(process.execPath)), ...onPath];
  const overrides: (Rule | Visible)[] = [
    ...rulesFor('visible', [...programs, '/etc/resolv.conf']),
    ...hostRules.filter(({ access }) => access === 'none'),
    ...rulesFor('visible', visible),
    ...hostRules.filter(({ access }) => access !== 'none'),
    ...rulesFor('none', [...(process.platform === 'linux' ? SOCKETS : []), ...hidden, runtimeFolder()]),
    ...rulesFor('visible', confinement.readable ?? []),
    ...rulesFor('read', guarded),
    ...(confinement.rules ?? []),
    ...rulesFor('write', writable),
  ];
  // If two rules have the same path, the later wins.
  const byPath = new Map(overrides.map((wanted) => [wanted.path, wanted]));

  const rules: Rule[] = [];
  for (const wanted of [...byPath.values()].sort((a, b) => a.path.length - b.path.length)) {
    const around = rules.findLast(({ path }) => isUnder(wanted.path, path))?.access ?? 'read';
    const rule: Rule =
      wanted.access === 'visible' ? { ...wanted, access: around === 'write' ? 'write' : 'read' } : wanted;
    if (rule.access !== around || rule.access === 'replaced' || rule.isPinned) rules.push(rule);
  }
  return rules;
}

/** A rule for each of `paths` that exists, with links resolved. */
export function rulesFor<Access extends string>(access: Access, paths: string[]): { path: string; access: Access }[] {
  return paths.filter((path) => existsSync(path)).map((path) => ({ path: realpathSync.native(path), access }));
}

/** Whether a path exists, and leads through no link. */
export function isReal(path: string): boolean {
  return existsSync(path) && realpathSync.native(path) === resolve(path);
}

/** Creates a folder. A failure is ignored: the folder is then not writable, and a command that writes there gets an error. */
export function makeIfMissing(folder: string): void {
  if (!existsSync(folder)) orElse(undefined, () => mkdirSync(folder, { recursive: true, mode: 0o700 }));
}
