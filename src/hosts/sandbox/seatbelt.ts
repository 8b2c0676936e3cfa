import { realpathSync } from 'node:fs';
import type { Confinement } from '../protocol.ts';
import type { Rule } from './rules.ts';

export const SANDBOX_EXEC = '/usr/bin/sandbox-exec';

/** In a profile, the last rule that matches holds. */
export const BASE_PROFILE = [
  '(version 1)',
  '(allow default)',
  '(deny file-write* appleevent-send lsopen signal)',
  '(allow signal (target same-sandbox))',
  '(allow file-write* (subpath "/dev"))',
].join('\n');

/** Seatbelt cannot put one folder in the place of another, so the shared temporary folders are simply closed. */
const VERDICTS: Record<Rule['access'], (where: string) => string[]> = {
  write: (where) => [
    `(allow file-read* file-write* ${where})`,
    `(allow network-outbound (remote unix-socket ${where}))`,
  ],
  read: (where) => [`(allow file-read* ${where})`, `(deny file-write* ${where})`],
  none: closed,
  replaced: closed,
};

function closed(where: string): string[] {
  return [`(deny file-read-data file-write* ${where})`, `(deny network-outbound (remote unix-socket ${where}))`];
}

export function seatbeltArguments(rules: Rule[], { temp, network }: Confinement): string[] {
  const all: Rule[] = [...rules, { path: realpathSync(temp), access: 'write' }];
  const profile = [
    BASE_PROFILE,
    ...(network ? [] : ['(deny network*)']),
    ...all.flatMap(({ access }, index) => VERDICTS[access](`(subpath (param "PATH${index}"))`)),
  ];
  // As parameters, paths stay text.
  return [...all.flatMap(({ path }, index) => ['-D', `PATH${index}=${path}`]), '-p', profile.join('\n')];
}
