/* Decides whether the `files` of two tasks overlap, so that such tasks never run at the same time. */

/** A path or glob that a task claims, without its wildcards. `src/a*.ts` has the head `src/a` and the tail `.ts`. */
interface PathPattern {
  /** The text before the first wildcard, or the whole path if it has none. */
  head: string;
  /** The text after the last wildcard; absent when there is no wildcard. */
  tail?: string;
}

const WILDCARD = /[*?[{]/;

/** Whether two lists of paths, folders and globs may name the same file. When in doubt, the answer is yes. */
export function filesOverlap(a: string[], b: string[]): boolean {
  const others = b.map(parsePattern);
  return a.map(parsePattern).some((one) => others.some((other) => mayOverlap(one, other)));
}

/** Records which owner (a task) claims which files. Plain paths are indexed, so thousands of owners stay cheap. */
export class FileClaims<Owner> {
  readonly #paths = new Map<string, Owner>();
  /** For each folder, one of the owners that claim a path inside it. */
  readonly #within = new Map<string, Owner>();
  readonly #globs: [PathPattern, Owner][] = [];

  add(files: string[], owner: Owner): void {
    for (const parsed of files.map(parsePattern)) {
      if (parsed.tail !== undefined) this.#globs.push([parsed, owner]);
      else this.#paths.set(parsed.head, owner);
      for (const folder of parsed.tail === undefined ? foldersOf(parsed.head) : []) this.#within.set(folder, owner);
    }
  }

  /** An owner whose claimed files overlap `files`, if there is one. */
  overlappingOwner(files: string[]): Owner | undefined {
    for (const parsed of files.map(parsePattern)) {
      const { head, tail } = parsed;
      const pathOwner =
        tail === undefined
          ? ([head, ...foldersOf(head)].map((path) => this.#paths.get(path)).find(Boolean) ?? this.#within.get(head))
          : [...this.#paths].find(([path]) => mayOverlap(parsed, { head: path }))?.[1];
      const owner = pathOwner ?? this.#globs.find(([glob]) => mayOverlap(parsed, glob))?.[1];
      if (owner) return owner;
    }
    return undefined;
  }
}

function foldersOf(path: string): string[] {
  return path.split('/').map((_, index, parts) => parts.slice(0, index).join('/'));
}

function parsePattern(pattern: string): PathPattern {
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

function mayOverlap(a: PathPattern, b: PathPattern): boolean {
  if (a.tail === undefined && b.tail === undefined) return contains(a.head, b.head) || contains(b.head, a.head);
  if (a.tail === undefined) return mayOverlap(b, a);
  if (b.tail !== undefined) {
    const headsAgree = a.head.startsWith(b.head) || b.head.startsWith(a.head);
    return headsAgree && (a.tail.endsWith(b.tail) || b.tail.endsWith(a.tail));
  }
  if (contains(b.head, a.head)) return true;
  const mayBeFolder = !/[^/]\.[^/.]+$/.test(b.head);
  return b.head.startsWith(a.head) && (mayBeFolder || b.head.endsWith(a.tail));
}

function contains(folder: string, path: string): boolean {
  return folder === '' || path === folder || path.startsWith(`${folder}/`);
}
