import { existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import { runtimeFolder } from '../../core/runtime-folder.ts';
import type { Confinement } from '../protocol.ts';
import type { Rule } from './rules.ts';

/** The start of bwrap's command line. A command gets its own process ids, so it can neither signal myco nor read myco's keys. */
export const BUBBLEWRAP: [string, ...string[]] = [
  'bwrap',
  ...'--unshare-user-try --unshare-pid --unshare-ipc --cap-drop ALL --ro-bind / / --dev /dev --proc /proc'.split(' '),
];

export function bubblewrapArguments(rules: Rule[], { network }: Confinement): string[] {
  // A hidden path is covered with a file or folder that cannot be opened, or with a tmpfs if a path inside it must stay visible.
  const partlyHidden = rules.filter(
    ({ path, access }) => access === 'none' && rules.some((inner) => inner.path !== path && isUnder(inner.path, path)),
  );
  const mountOf = (rule: Rule): string[] => {
    const { path, access } = rule;
    if (access === 'none') return partlyHidden.includes(rule) ? ['--tmpfs', path] : ['--ro-bind', coverFor(path), path];
    if (rule.access === 'replaced') return [rule.isReadOnly ? '--ro-bind' : '--bind', rule.substitute, path];
    // `--ro-bind-try` skips a missing path, since the user may remove a cache entry while the command starts.
    return [access === 'read' ? '--ro-bind-try' : '--bind', path, path];
  };
  return [
    ...(network ? [] : ['--unshare-net']),
    ...rules.flatMap(mountOf),
    ...partlyHidden.flatMap(({ path }) => ['--remount-ro', path]),
  ];
}

/** An empty file or folder with no permissions, to mount over `path`. */
function coverFor(path: string): string {
  const isFolder = statSync(path).isDirectory();
  const cover = join(runtimeFolder(), isFolder ? 'closed-folder' : 'closed-file');
  if (isFolder) mkdirSync(cover, { recursive: true, mode: 0 });
  else if (!existsSync(cover)) writeFileSync(cover, '', { mode: 0, flag: 'a' });
  return cover;
}
