/** What is certain about the paths that a path, folder or glob stands for. */
interface Reach {
  /** The text before the first wildcard, or all of it. */
  head: string;
  /** The text after the last wildcard; absent when there is no wildcard. */
  tail?: string;
}

const WILDCARD = /[*?[{]/;

/** Whether two lists of paths, folders and globs may name the same file. Where that is uncertain, they do. */
export function filesOverlap(a: string[], b: string[]): boolean {
  const others = b.map(reachOf);
  return a.map(reachOf).some((one) => others.some((other) => mayMeet(one, other)));
}

/** Who has which files. Plain paths are indexed, so that thousands of owners are not each compared with all the others. */
export class FileClaims<Owner> {
  readonly #paths = new Map<string, Owner>();
  /** An owner of something in each folder. */
  readonly #within = new Map<string, Owner>();
  readonly #globs: [Reach, Owner][] = [];

  add(files: string[], owner: Owner): void {
    for (const reach of files.map(reachOf)) {
      if (reach.tail !== undefined) this.#globs.push([reach, owner]);
      else this.#paths.set(reach.head, owner);
      for (const folder of reach.tail === undefined ? foldersOf(reach.head) : []) this.#within.set(folder, owner);
    }
  }

  /** An owner whose files overlap these. */
  rivalOf(files: string[]): Owner | undefined {
    for (const reach of files.map(reachOf)) {
      const { head, tail } = reach;
      const ofPaths =
        tail === undefined
          ? ([head, ...foldersOf(head)].map((path) => this.#paths.get(path)).find(Boolean) ?? this.#within.get(head))
          : [...this.#paths].find(([path]) => mayMeet(reach, { head: path }))?.[1];
      const rival = ofPaths ?? this.#globs.find(([glob]) => mayMeet(reach, glob))?.[1];
      if (rival) return rival;
    }
    return undefined;
  }
}

function foldersOf(path: string): string[] {
  return path.split('/').map((_, index, parts) => parts.slice(0, index).join('/'));
}

function reachOf(pattern: string): Reach {
  // Some file systems ignore letter case.
  const segments = pattern.toLowerCase().split(/[/\\]/);
  const path = segments.filter((segment) => segment !== '' && segment !== '.').join('/');
  const first = path.search(WILDCARD);
  if (first === -1) return { head: path };
  const last = Math.max(...['*', '?', ']', '}'].map((end) => path.lastIndexOf(end)));
  // Only an extension is sure to end the path: any other name may be a folder.
  const tail = path.slice(last + 1);
  return { head: path.slice(0, first), tail: /\.[^/]+$/.test(tail) ? tail.slice(tail.lastIndexOf('/') + 1) : '' };
}

function mayMeet(a: Reach, b: Reach): boolean {
  if (a.tail === undefined && b.tail === undefined) return holds(a.head, b.head) || holds(b.head, a.head);
  if (a.tail === undefined) return mayMeet(b, a);
  if (b.tail !== undefined) {
    const headsAgree = a.head.startsWith(b.head) || b.head.startsWith(a.head);
    return headsAgree && (a.tail.endsWith(b.tail) || b.tail.endsWith(a.tail));
  }
  if (holds(b.head, a.head)) return true;
  const mayBeFolder = !/[^/]\.[^/.]+$/.test(b.head);
  return b.head.startsWith(a.head) && (mayBeFolder || b.head.endsWith(a.tail));
}

function holds(folder: string, path: string): boolean {
  return folder === '' || path === folder || path.startsWith(`${folder}/`);
}
