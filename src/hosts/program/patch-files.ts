/* Applies a patch: works out every file's new content in memory, and then changes all the files or none. */
import { lstatSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { asCallError, MycoError, toolFailure } from '../../core/errors.ts';
import { boundedDiffs, diffOfTexts, type FileDiff } from '../../core/file-diff.ts';
import { text } from '../../core/messages.ts';
import { spelledAsOnDisk } from '../../core/nearest-path.ts';
import type { FilePatch, HostApi } from '../protocol.ts';
import { missingFile, readEditable, refuseBinary, refuseIfStale, fileStamp } from './editable-files.ts';
import { changeAllOrNone, diffOfChange, nameWithin, type FileChange } from './file-changes.ts';
import { linesOf } from './file-views.ts';
import { placeHunks, type PlacedHunk } from './patch-hunks.ts';
import { realPathWithin } from './paths.ts';
import { applyHunks, rewrite } from './text-edits.ts';

interface PatchScope {
  folder: string;
  within: string | undefined;
  /** The stamp of each file that the agent has seen, by path. */
  stamps: Record<string, string>;
}

export function patchFiles(files: FilePatch[], scope: PatchScope): Awaited<ReturnType<HostApi['edit']>> {
  const draft = new Draft(scope);
  try {
    const done = files.map((file) => draft.apply(file));
    changeAllOrNone(draft.changes);
    return { content: text(done.join('\n')), stamps: draft.stamps, diffs: boundedDiffs(draft.diffs) };
  } catch (thrown) {
    const error = asCallError(thrown);
    throw new MycoError(error.code, `No file was changed. ${error.message}`, { cause: thrown });
  }
}

/** The files as the patch leaves them so far. A later part of a patch sees what the earlier parts did. */
class Draft {
  /** One for each part of the patch. */
  readonly diffs: FileDiff[] = [];
  /** By real path. Hard links to one file share an entry, under the first of their paths. */
  readonly #files = new Map<string, FileChange>();
  readonly #named = new Map<string, FileChange>();
  readonly #hardLinks = new Map<string, string>();

  constructor(private readonly scope: PatchScope) {}

  get changes(): FileChange[] {
    const exists = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;
    return [...this.#files.values()].filter(({ path, before, after }) => (after ? after !== before : exists(path)));
  }

  get stamps(): Record<string, string> {
    return Object.fromEntries([...this.#named].map(([path, { after }]) => [path, after ? fileStamp(after) : '']));
  }

  /** Returns a line that says what was done. */
  apply(patch: FilePatch): string {
    const name = this.#nameOf(patch.path);
    if (patch.action === 'delete') {
      this.diffs.push(diffOfChange(name, this.#delete(patch.path), undefined));
      return `Deleted ${name}.`;
    }
    const file = this.#open(patch.path);
    const current = file.after;
    if (patch.action === 'add') {
      file.after = rewrite(current ?? Buffer.alloc(0), patch.text).bytes;
      this.diffs.push(diffOfChange(name, current, file.after));
      return `${current ? 'Replaced' : 'Added'} ${name}.`;
    }

    if (!current) throw missingFile(patch.path, this.scope.folder, ' Use "*** Add File:" to make it.');
    if (patch.hunks.length > 0) refuseBinary(patch.path, current);
    const { bytes, placed } = inFile(name, () => {
      const hunks = placeHunks(linesOf(current), patch.hunks);
      return { bytes: applyHunks(current, hunks), placed: hunks };
    });
    if (patch.moveTo === undefined || patch.moveTo === patch.path) {
      file.after = bytes;
      this.diffs.push(diffOfChange(name, current, bytes));
      return `Updated ${name}${describePlaces(placed)}`;
    }
    const destination = this.#open(patch.moveTo);
    if (destination.after) throw toolFailure(`${patch.moveTo} exists. To move a file over it, delete it first.`);
    Object.assign(destination, {
      after: bytes,
      mode: file.mode ?? statSync(file.path, { throwIfNoEntry: false })?.mode,
    });
    this.#delete(patch.path);
    const moved = diffOfTexts(this.#nameOf(patch.moveTo), current.toString(), bytes.toString());
    this.diffs.push({ ...moved, note: `was ${name}` });
    return `Moved ${name} to ${this.#nameOf(patch.moveTo)}${placed.length > 0 ? ', and updated it' : ''}${describePlaces(placed)}`;
  }

  /** The file that a write to `path` changes. */
  #open(path: string): FileChange {
    const known = this.#files.get(this.#entryOf(path));
    if (known) return this.#track(path, known.path);
    const real = realPathWithin(spelledAsOnDisk(path), this.scope.within);
    const stats = statSync(real, { throwIfNoEntry: false, bigint: true });
    if (!stats || stats.nlink === 1n) return this.#track(path, real);
    const identity = `${stats.dev}:${stats.ino}`;
    const twin = this.#files.get(this.#hardLinks.get(identity) ?? '');
    if (twin?.after) return this.#track(path, twin.path);
    this.#hardLinks.set(identity, real);
    return this.#track(path, real);
  }

  /** Deletes the name itself: a symbolic link, and not what it leads to. Returns what a file held. */
  #delete(path: string): Buffer | undefined {
    const entry = this.#entryOf(path);
    if (lstatSync(entry, { throwIfNoEntry: false })?.isSymbolicLink()) {
      const link = { path: entry, before: undefined, after: undefined };
      this.#files.set(entry, link);
      this.#named.set(path, link);
      return undefined;
    }
    const file = this.#track(path, entry);
    const held = file.after;
    if (!held) throw missingFile(path, this.scope.folder);
    file.after = undefined;
    return held;
  }

  #track(path: string, real: string): FileChange {
    let file = this.#files.get(real);
    if (!file) {
      const before = readEditable(real);
      file = { path: real, before, after: before };
      this.#files.set(real, file);
    }
    refuseIfStale(path, file.before, this.scope.stamps[path]);
    this.#named.set(path, file);
    return file;
  }

  /** The path with the links in its folders resolved, but not a link that it ends with. */
  #entryOf(path: string): string {
    const spelled = spelledAsOnDisk(path);
    return join(realPathWithin(dirname(spelled), this.scope.within), basename(spelled));
  }

  #nameOf(path: string): string {
    return nameWithin(this.scope.folder, path);
  }
}

function inFile<Result>(name: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof MycoError ? toolFailure(`In ${name}: ${error.message}`) : error;
  }
}

function describePlaces(placed: PlacedHunk[]): string {
  const lines = (hunks: PlacedHunk[]): string =>
    `line${hunks.length > 1 ? 's' : ''} ${hunks.map(({ start }) => start + 1).join(', ')}`;
  const loose = placed.filter(({ isLoose }) => isLoose);
  const where = placed.length > 0 ? ` at ${lines(placed)}.` : '.';
  if (loose.length === 0) return where;
  return `${where} At ${lines(loose)} your context differed in indentation or punctuation, so check the lines that you added.`;
}
