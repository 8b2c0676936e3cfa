import { join } from 'node:path';
import { ANYWHERE, catchUnreadable, listProjectFolder } from '../core/project-file.ts';

const MOST_FILES = 500;
const MOST_ENTRIES = 10_000;

/** The file of a role or a skill, and the folder that its links must stay in. */
export interface DefinitionFile {
  path: string;
  root: string;
}

export interface DefinitionSearch {
  /** Names the files in warnings. */
  kind: 'roles' | 'skills';
  userFolders: string[];
  projectFolders: string[];
  project: string;
  /** How many levels below each folder are looked at. */
  depth: number;
  /** The definition file for a folder's entry, if the entry is or holds one. */
  fileAt: (path: string) => string | undefined;
}

/** The user's files, then the project's. A folder that is both, as when myco runs in the home folder, is the user's. */
export function findDefinitionFiles(search: DefinitionSearch, warn: (message: string) => void): DefinitionFile[] {
  const { userFolders, projectFolders, project } = search;
  return [...new Set([...userFolders, ...projectFolders])].flatMap((folder) => {
    const root = userFolders.includes(folder) ? ANYWHERE : project;
    return filesUnder(folder, root, search, warn).map((path) => ({ path, root }));
  });
}

function filesUnder(
  folder: string,
  root: string,
  { kind, depth, fileAt }: DefinitionSearch,
  warn: (message: string) => void,
): string[] {
  const files: string[] = [];
  const entries = [{ path: folder, level: 0 }];
  let isCut = false;
  for (const { path, level } of entries) {
    const file = fileAt(path);
    if (file) files.push(file);
    else if (level < depth && !isCut) {
      const skip = (reason: string): void => warn(`No ${kind} are read from ${path}: ${reason}.`);
      const names = catchUnreadable(() => listProjectFolder(path, root), skip) ?? [];
      const room = MOST_ENTRIES - entries.length;
      isCut = names.length > room;
      entries.push(...names.slice(0, room).map((name) => ({ path: join(path, name), level: level + 1 })));
    }
  }
  if (isCut) warn(`Only the first ${MOST_ENTRIES} files and folders in ${folder} are searched for ${kind}.`);
  if (files.length > MOST_FILES) warn(`${folder} has ${files.length} ${kind}. Only the first ${MOST_FILES} are read.`);
  return files.sort().slice(0, MOST_FILES);
}
