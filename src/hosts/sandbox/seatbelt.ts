import { dirname } from 'node:path';
import { accessAt, type Rule } from './rules.ts';

export const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

/*
 * In Seatbelt the last matching rule holds only among rules for the same operation. A rule for `file-read-data` beats one for
 * `file-read*` in either order. So every rule here names reading as `file-read-data` and writing as `file-write*`.
 * The metadata of a file stays readable everywhere, since resolving a path needs that of each folder on the way.
 */

const BASE_PROFILE = [
  '(version 1)',
  '(allow default)',
  '(deny file-write* appleevent-send lsopen signal process-info*)',
  '(allow signal (target same-sandbox))',
  '(allow process-info* (target same-sandbox))',
  // `kern.procargs` gives the environment of another process, and myco's environment has the model keys.
  '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
  '(allow file-write* (subpath "/dev"))',
];

const PROFILE_RULES: Record<Rule['access'], (where: string) => string[]> = {
  write: (where) => [
    `(allow file-read-data file-write* ${where})`,
    `(allow network-bind network-inbound (local unix-socket ${where}))`,
    `(allow network-outbound (remote unix-socket ${where}))`,
  ],
  read: (where) => [`(allow file-read-data ${where})`, `(deny file-write* ${where})`],
  none: (where) => [`(deny file-read-data file-write* ${where})`, closedSockets(where)],
  // Seatbelt cannot mount a substitute. `mktemp` and the here-documents of macOS's bash ignore TMPDIR, so the real folder is open.
  replaced: (where) => [`(allow file-read-data file-write* ${where})`, closedSockets(where)],
};

function closedSockets(where: string): string {
  return `(deny network-outbound (remote unix-socket ${where}))`;
}

/** The arguments of `sandbox-exec`. Each of `rules` comes after any that it overrides. `openPorts` are on loopback. */
export function seatbeltArguments(rules: Rule[], network: boolean, openPorts: number[] = []): string[] {
  // Paths are passed as parameters, so they need no escaping in the profile.
  const names = new Map<string, string>();
  const filter = (kind: 'subpath' | 'literal' | 'prefix', path: string): string => {
    if (!names.has(path)) names.set(path, `PATH${names.size}`);
    return `(${kind} (param "${names.get(path)}"))`;
  };
  const leadingTo = (targets: Rule[]): string[] => [...new Set(targets.flatMap(({ path }) => withAncestors(path)))];

  // Some programs, such as Bun, list every folder above the one that they run in.
  const readable = rules.filter(({ access }) => access !== 'none');
  const listable = leadingTo(readable).filter((path) => accessAt(path, rules) === 'none');
  // A folder that was renamed would take its contents out of their rules, and could be replaced by a link.
  const pinned = leadingTo(rules.filter((rule) => !isPrefix(rule))).filter((path) =>
    ['write', 'replaced'].includes(accessAt(path, rules)),
  );
  const profile = [
    ...BASE_PROFILE,
    ...(network ? [] : ['(deny network*)']),
    ...openPorts.map((port) => `(allow network-outbound (remote ip "localhost:${port}"))`),
    ...rules.flatMap((rule) => PROFILE_RULES[rule.access](filter(isPrefix(rule) ? 'prefix' : 'subpath', rule.path))),
    ...listable.map((path) => `(allow file-read-data ${filter('literal', path)})`),
    ...pinned.map((path) => `(deny file-write-unlink ${filter('literal', path)})`),
  ];
  return [...[...names].flatMap(([path, name]) => ['-D', `${name}=${path}`]), '-p', profile.join('\n')];
}

function isPrefix(rule: Rule): boolean {
  return rule.access !== 'replaced' && rule.isPrefix === true;
}

function withAncestors(path: string): string[] {
  return path === '/' ? [] : [path, ...withAncestors(dirname(path))];
}
