import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import picomatch from 'picomatch';
import { orElse } from '../../core/errors.ts';
import { getOrCreate } from '../../core/maps.ts';
import { namesIn } from './cache-links.ts';
import { actualPathFinder } from './moved-folders.ts';

const matchers = new Map<string, picomatch.Matcher>();

/** The files and folders on this host that `paths` stand for, in their usual places and wherever `env` has moved them. */
export function pathsToHide(paths: string[], env: NodeJS.ProcessEnv): string[] {
  const places = new Set([...paths, ...paths.map(actualPathFinder(env))]);
  return [...places].flatMap(matchesOf).filter((path) => {
    if (!existsSync(path)) return false;
    const stats = orElse(undefined, () => statSync(path, { throwIfNoEntry: false }));
    // A history that the user has turned off is a link to /dev/null, which must stay as it is.
    return stats !== undefined && !stats.isCharacterDevice();
  });
}

function matchesOf(path: string): string[] {
  if (!path.includes('*')) return [path];
  const [folder, name] = [dirname(path), basename(path)];
  const names = name.includes('*') ? namesIn(folder) : [];
  if (names.length === 0) return [path];
  const matches = getOrCreate(matchers, name, () => picomatch(name, { dot: true }));
  return names.filter((each) => each === name || matches(each)).map((each) => join(folder, each));
}
