/* A map of a project's files that is short enough for an agent's first prompt. */
import { getOrCreate } from '../core/maps.ts';
import { bytesInRequest, firstThatFit } from './request-room.ts';

const LAYOUT_BYTES = 550;
const MOST_FILES_A_FOLDER = 15;

interface Folder {
  path: string;
  files: string[];
  folders: Map<string, Folder>;
  /** How many files are in the folder and below it. */
  size: number;
}

/** A line for each folder, from the top down, for as long as there is room. Each subfolder has its count of files. */
export function describeLayout(paths: string[]): string {
  const lines: string[] = [];
  let room = LAYOUT_BYTES;
  const queue = paths.length > 0 ? [treeOf(paths)] : [];
  for (const folder of queue) {
    const line = lineOf(folder, lines.length === 0 ? room : Infinity);
    if (bytesInRequest(line) > room && lines.length > 0) continue;
    lines.push(line);
    room -= bytesInRequest(line);
    const below = [...folder.folders].flatMap(([name, each]) => (isHidden(name) ? [] : each));
    queue.push(...below.sort((a, b) => b.size - a.size));
  }
  return lines.join('\n');
}

function treeOf(paths: string[]): Folder {
  const emptyFolder = (path: string): Folder => ({ path, files: [], folders: new Map(), size: 0 });
  const root = emptyFolder('');
  for (const path of paths.toSorted()) {
    const names = path.split('/');
    let folder = root;
    for (const name of names.slice(0, -1)) {
      const inner = `${folder.path}${name}/`;
      folder = getOrCreate(folder.folders, name, () => emptyFolder(inner));
      folder.size++;
    }
    // git lists a nested repository as a folder, with no file.
    folder.files.push(...names.slice(-1).filter(Boolean));
  }
  return root;
}

/** Names the subfolders and the first files, in about `room` bytes at most. */
function lineOf({ path, files, folders }: Folder, room: number): string {
  const shownFiles = files.toSorted((a, b) => Number(isHidden(a)) - Number(isHidden(b))).slice(0, MOST_FILES_A_FOLDER);
  const names = [
    ...[...folders].map(([name, { size }]) => `${spelled(`${name}/`)}(${size})`),
    ...shownFiles.map(spelled),
  ];
  const shown = firstThatFit(names, room);
  const left = folders.size + files.length - shown.length;
  return [`${spelled(path || './')}:`, ...shown, ...(left > 0 ? [`and ${left} more`] : [])].join(' ');
}

function isHidden(name: string): boolean {
  return name.startsWith('.');
}

/** Quotes a name that could be read as two names, or as the end of a line. */
function spelled(name: string): string {
  return /[\s"\p{C}]/u.test(name) ? JSON.stringify(name) : name;
}
