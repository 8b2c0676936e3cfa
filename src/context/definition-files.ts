import { join } from 'node:path';
import type { Warn } from '../core/errors.ts';
import { ANYWHERE, catchUnreadable, listProjectFolder, UnreadableFile } from '../core/project-file.ts';

const MOST_FILES = 500;
const MOST_ENTRIES = 10_000;

/** The file of a role or a skill, and the folder that its links must stay in. */
export interface DefinitionFile {
  path: string;
  root: string;
}

export interface DefinitionSearch {
  /** Names the files in warnings. */
  kind: 'role' | 'skill';
  userFolders: string[];
  projectFolders: string[];
  project: string;
  /** How many levels below each folder are looked at. */
  depth: number;
  /** The definition file for a folder's entry, if the entry is or holds one. */
  fileAt: (path: string) => string | undefined;
}

/**
 * Reads the user's files, then the project's. A folder that is both, as when myco runs in the home folder, is the user's.
 * A file that cannot be read is a warning, so that one broken file does not stop every session.
 */
export async function loadDefinitions<T>(
  search: DefinitionSearch,
  read: (file: DefinitionFile, warn: Warn) => Promise<T>,
  warn: Warn,
): Promise<T[]> {
  const { kind, userFolders, projectFolders, project } = search;
  const files = [...new Set([...userFolders, ...projectFolders])].flatMap((folder) => {
    const root = userFolders.includes(folder) ? ANYWHERE : project;
    return filesUnder(folder, root, search, warn).map((path) => ({ path, root }));
  });
  const definitions: T[] = [];
  for (const file of files) {
    try {
      definitions.push(await read(file, (message) => warn(`${file.path}: ${message}`)));
    } catch (error) {
      if (!(error instanceof UnreadableFile)) throw error;
      warn(`${file.path} is not used as a ${kind}: ${error.message}.`);
    }
  }
  return definitions;
}

function filesUnder(folder: string, root: string, { kind, depth, fileAt }: DefinitionSearch, warn: Warn): string[] {
  const files: string[] = [];
  const entries = [{ path: folder, level: 0 }];
  let isCut = false;
  for (const { path, level } of entries) {
    const file = fileAt(path);
    if (file) files.push(file);
    else if (level < depth && !isCut) {
      const skip = (reason: string): void => warn(`No ${kind}s are read from ${path}: ${reason}.`);
      const names = catchUnreadable(() => listProjectFolder(path, root), skip) ?? [];
      const room = MOST_ENTRIES - entries.length;
      isCut = names.length > room;
      entries.push(...names.slice(0, room).map((name) => ({ path: join(path, name), level: level + 1 })));
    }
  }
  if (isCut) warn(`Only the first ${MOST_ENTRIES} files and folders in ${folder} are searched for ${kind}s.`);
  if (files.length > MOST_FILES) warn(`${folder} has ${files.length} ${kind}s. Only the first ${MOST_FILES} are read.`);
  return files.sort().slice(0, MOST_FILES);
}
