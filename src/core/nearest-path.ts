/* Finds the file that was meant by a path which does not exist. */
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join, parse, relative } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { orElse } from './errors.ts';
import { isUnder } from './paths.ts';

const MOST_SUGGESTED = 3;
const MOST_TYPOS = 3;
/** The most files and folders that the search for a similar name reads below one folder. */
const MOST_ENTRIES = 10_000;
const SKIPPED_FOLDERS = new Set(['.git', 'node_modules', '.venv', '__pycache__']);

/** " Did you mean …?", with the candidates that are most like `wanted`, or "" if none is. Paths are absolute. */
export function didYouMean(wanted: string, candidates: Iterable<string>, folder: string): string {
  const name = basename(wanted).toLowerCase();
  const allowed = Math.min(MOST_TYPOS, Math.ceil(parse(name).name.length / 3));
  const ranked = [...new Set(candidates)]
    .map((path) => ({ path, typos: typosBetween(name, basename(path).toLowerCase()) }))
    .filter(({ path, typos }) => typos <= allowed && path !== wanted)
    .map(({ path, typos }) => ({ path, cost: 2 * typos + distance(dirname(wanted), dirname(path)) }))
    .sort((a, b) => a.cost - b.cost);
  const shown = ranked
    .slice(0, MOST_SUGGESTED)
    .map(({ path }) => (isUnder(path, folder) ? relative(folder, path) : path));
  return shown.length > 0 ? ` Did you mean ${shown.join(' or ')}?` : '';
}

/** `didYouMean`, for what is on this machine's disk: below the last folder of the path that exists, and below `folder`. */
export function didYouMeanOnDisk(wanted: string, folder: string): string {
  let existing = dirname(wanted);
  while (!existsSync(existing)) existing = dirname(existing);
  // Below `existing`, search only as deep as `wanted` goes, since outside `folder` a full walk could cover a whole disk.
  const depth = relative(existing, wanted).split('/').length;
  return didYouMean(wanted, [...entriesBelow(existing, depth), ...entriesBelow(folder, Infinity)], folder);
}

/**
 * The path as the disk spells it, if it differs only in what no one can see: how accents are encoded, or the kind of
 * space, as in the name of a macOS screenshot.
 */
export function spelledAsOnDisk(path: string): string {
  if (existsSync(path)) return path;
  const looks = (name: string): string => name.normalize().replace(/\p{Zs}/gu, ' ');
  const [folder, name] = [spelledAsOnDisk(dirname(path)), basename(path)];
  const alike = orElse([], () => readdirSync(folder)).filter((each) => looks(each) === looks(name));
  return join(folder, (alike.length === 1 && alike[0]) || name);
}

/** A wrong or missing extension counts as one typo, and so do two letters in the wrong order. */
function typosBetween(a: string, b: string): number {
  const typos = distance(a, b);
  const isSwap = typos === 2 && a.split('').sort().join() === b.split('').sort().join();
  const [stemOfA, stemOfB] = [a, b].map((name) => /^\.?[^.]*/.exec(name)?.[0]);
  return isSwap || stemOfA === stemOfB ? Math.min(typos, 1) : typos;
}

/** The paths down to `depth` levels below a folder, breadth first, so that the limit leaves out the deepest. Links are not followed. */
export function entriesBelow(root: string, depth: number): string[] {
  const paths: string[] = [];
  const queue = [{ folder: root, level: 1 }];
  for (const { folder, level } of queue) {
    if (paths.length >= MOST_ENTRIES) break;
    for (const entry of orElse([], () => readdirSync(folder, { withFileTypes: true }))) {
      const path = join(folder, entry.name);
      paths.push(path);
      if (entry.isDirectory() && level < depth && !SKIPPED_FOLDERS.has(entry.name))
        queue.push({ folder: path, level: level + 1 });
    }
  }
  return paths;
}
