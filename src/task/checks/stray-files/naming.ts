/* Tells whether a task's `files`, which are paths, folders and globs, name a file. */

import { posix } from 'node:path';
import picomatch from 'picomatch';
import { isWithinGlobLimits } from '../../../core/globs.ts';

/** An entry of `files` in the form that git gives a path. */
export function asRepoPath(entry: string): string {
  return posix.normalize(`./${entry}/`).slice(0, -1);
}

/** Whether an entry is the file, a folder above it, or a glob that matches either. */
export function isCoveredBy(named: string[], path: string): boolean {
  return named.map(asRepoPath).some((entry) => path.startsWith(`${entry}/`) || matchesGlob(entry, path));
}

/** Whether an entry spells out the file's name, or part of it, as `.env` and `certs/*.pem` do and `src/**` does not. */
export function isSingledOutBy(named: string[], path: string): boolean {
  return named.map(asRepoPath).some((entry) => /[^*?.]/.test(posix.basename(entry)) && matchesGlob(entry, path));
}

function matchesGlob(glob: string, path: string): boolean {
  return glob === path || (isWithinGlobLimits(glob) && picomatch.isMatch(path, glob, { dot: true }));
}
