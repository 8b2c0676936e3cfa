import { lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { errnoOf, MycoError } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';

/** Where a write would really go, also when the file, its folder or the target of a link does not exist yet. */
export function realPath(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (errnoOf(error) !== 'ENOENT') throw error;
    const folder = realPath(dirname(path));
    const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
    return isLink ? realPath(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
  }
}

/** Resolves the links in a path. Throws if the result is outside `root`. */
export function realPathWithin(path: string, root: string | undefined): string {
  const real = realPath(path);
  if (root === undefined || isUnder(real, realPath(root))) return real;
  throw new MycoError('PermissionDenied', `${real} is outside your folder. You may only change files in ${root}.`);
}
