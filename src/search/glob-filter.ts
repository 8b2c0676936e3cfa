import { posix } from 'node:path';
import picomatch from 'picomatch';
import { MycoError } from '../core/errors.ts';
import { GLOB_LIMITS, isWithinGlobLimits } from '../core/globs.ts';
import { isUnder } from '../core/paths.ts';

/** One glob of a list. A comma parts globs, except between braces. */
const ONE_GLOB = /(?:\{[^{}]*\}|[^,])+/g;
/** An extension alone, such as `.ts` or `!.d.ts`. It may also be the whole name of a hidden file. */
const EXTENSION = /^!?\.\w[\w.]*$/;

/** Builds a matcher with .gitignore rules: a glob with no inner slash matches at any depth, and covers subfolders. */
export function ignoreMatcher(globs: string[]): (path: string) => boolean {
  const patterns = globs.flatMap((glob) => {
    const bare = glob.replace(/\/$/, '');
    const anchored = bare.includes('/') ? bare.replace(/^\.?\//, '') : `**/${bare}`;
    return [anchored, `${anchored}/**`];
  });
  return picomatch(patterns, { dot: true });
}

/**
 * Tells whether a search's `glob` lets an absolute path in. A glob that starts with `!` keeps paths out. Since a model may
 * write one from its own folder or from the folder that it searches, a path is tried from each of `folders`.
 */
export function globFilter(list: string, folders: string[]): (path: string) => boolean {
  if (!isWithinGlobLimits(list))
    throw new MycoError('UsageInvalid', `The glob is too complex: ${GLOB_LIMITS}.`, { hint: 'Use a simpler one.' });
  const globs = globsIn(list);
  const namesOf = (path: string): string[] => {
    const inside = folders.filter((folder) => isUnder(posix.dirname(path), folder));
    return inside.length > 0 ? inside.map((folder) => posix.relative(folder, path)) : [posix.basename(path)];
  };
  const matcher = (some: string[]): ((path: string) => boolean) => {
    const usable = some.filter((glob) => /[^/]/.test(glob.replace(/^\.\//, '')));
    const matches = ignoreMatcher(usable);
    const matchesAbsolute = ignoreMatcher(usable.filter((glob) => glob.startsWith('/')));
    return (path) => matchesAbsolute(path.slice(1)) || namesOf(path).some((name) => matches(name));
  };
  const included = globs.filter((glob) => glob !== '' && !glob.startsWith('!'));
  const isIncluded = matcher(included);
  const isExcluded = matcher(globs.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1)));
  return (path) => (included.length === 0 || isIncluded(path)) && !isExcluded(path);
}

/** The globs of a list, as people write them. */
function globsIn(list: string): string[] {
  return (list.replace(/, +/g, ',').match(ONE_GLOB) ?? [])
    .flatMap((glob) => splitIfSeveral(glob.trim()))
    .flatMap((glob) => (EXTENSION.test(glob) ? [glob, glob.replace('.', '*.')] : glob));
}

/** Splits `*.js *.ts` and `*.js|*.ts`, but not `my docs/*.md` or `*.(js|ts)`. */
function splitIfSeveral(glob: string): string[] {
  const parts = glob.split(/[\s|;]+/).map(unquoted);
  const isGlob = (part: string): boolean => EXTENSION.test(part) || (part.includes('*') && /^[^("']{2,}$/.test(part));
  return parts.every(isGlob) ? parts : [unquoted(glob)];
}

function unquoted(glob: string): string {
  return glob.replace(/^(["'])(.*)\1$/, '$2');
}
