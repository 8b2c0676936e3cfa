import { createHash } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

/** The mode and content of each file under these folders, by its path, apart from what is `skipped`. */
export function snapshot(folders: string[], skipped: Set<string>): Map<string, string> {
  const found = new Map<string, string>();
  const visit = (path: string): void => {
    const stats = !skipped.has(path) && lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return;
    if (stats.isDirectory()) return readdirSync(path).forEach((name) => visit(join(path, name)));
    const content = stats.isSymbolicLink() ? readlinkSync(path) : stats.isFile() ? readFileSync(path) : '';
    found.set(path, `${stats.mode} ${createHash('sha256').update(content).digest('hex')}`);
  };
  folders.forEach(visit);
  return found;
}

/** The paths that were added, changed or removed. */
export function differences(before: Map<string, string>, after: Map<string, string>): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].filter((path) => before.get(path) !== after.get(path));
}
