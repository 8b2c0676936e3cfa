import { join } from 'node:path';
import type { Warn } from './errors.ts';
import { catchUnreadable, listProjectFolder } from './project-file.ts';

const MOST_ENTRIES = 1000;

/** The Markdown files in `folder` and below it. Links are not followed out of `root`. */
export function markdownFilesIn(folder: string, root: string, warn: Warn): string[] {
  const entries = [folder];
  for (const path of entries) {
    if (path.endsWith('.md')) continue;
    const skip: Warn = (reason) => warn(`Nothing is read from ${path}: ${reason}.`);
    const names = catchUnreadable(() => listProjectFolder(path, root), skip) ?? [];
    entries.push(...names.slice(0, MOST_ENTRIES).map((name) => join(path, name)));
    if (entries.length <= MOST_ENTRIES) continue;
    warn(`Only the first ${MOST_ENTRIES} files and folders in ${folder} are read.`);
    break;
  }
  return entries.slice(0, MOST_ENTRIES).filter((path) => path.endsWith('.md'));
}
