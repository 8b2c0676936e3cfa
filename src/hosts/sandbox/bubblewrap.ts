import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import type { Confinement } from '../protocol.ts';
import type { Rule } from './rules.ts';

/** With its own process ids, a command can neither signal myco nor read the keys in its environment. */
export const BUBBLEWRAP: [string, ...string[]] = [
  'bwrap',
  ...'--unshare-user-try --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / / --dev /dev --proc /proc'.split(' '),
];

export function bubblewrapArguments(rules: Rule[], { network }: Confinement): string[] {
  // What is hidden is mounted over with something that cannot be opened, unless a part of it must show through.
  const screens = rules.filter(
    ({ path, access }) => access === 'none' && rules.some((inner) => inner.path !== path && isUnder(inner.path, path)),
  );
  const mountOf = (rule: Rule): string[] => {
    const { path, access } = rule;
    if (access === 'none') return screens.includes(rule) ? ['--tmpfs', path] : ['--ro-bind', barrierFor(path), path];
    if (rule.access === 'replaced') return ['--bind', rule.standIn, path];
    // The user may remove an entry of a cache while the command starts.
    return [access === 'read' ? '--ro-bind-try' : '--bind', path, path];
  };
  return [
    ...(network ? [] : ['--unshare-net']),
    ...rules.flatMap(mountOf),
    ...screens.flatMap(({ path }) => ['--remount-ro', path]),
  ];
}

function barrierFor(path: string): string {
  const isFolder = statSync(path).isDirectory();
  const barrier = join(runtimeFolder(), isFolder ? 'closed-folder' : 'closed-file');
  if (isFolder) mkdirSync(barrier, { recursive: true, mode: 0 });
  else if (!existsSync(barrier)) writeFileSync(barrier, '', { mode: 0, flag: 'a' });
  return barrier;
}
