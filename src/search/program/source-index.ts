import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import type { AsyncSubscription } from '@parcel/watcher';
import { decodeText } from '../../core/encoding.ts';
import { fallBackTo, isNotBug, MycoError, orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { catchUnreadable, readProjectFile } from '../../core/project-file.ts';
import { FileTree } from '../live/file-tree.ts';
import { localShell } from '../live/shell.ts';
import { inspectTarget } from '../live/target.ts';
import type { ReportProgress, SearchSetup, SearchSource } from '../protocol.ts';
import { realPathOf } from '../scope.ts';
import type { ContentStore, FileContent, Passage } from './content-store.ts';
import { yieldIfDue } from './yield-to-event-loop.ts';

const MAX_FILE_BYTES = 256 * 1024;
const MAX_FILES = 50_000;
const LOCK_FILES = ['*.lock', 'package-lock.json', 'pnpm-lock.yaml', 'go.sum'];
const GENERATED = [...LOCK_FILES, '*.min.js', '*.min.css', '*.map', '*.svg'];
const UNWATCHED = ['**/.git/**', '**/node_modules/**'];

export interface SourceIndexDeps {
  setup: SearchSetup;
  contents: ContentStore;
  report: ReportProgress;
  onChange: () => void;
}

/** The indexed files of one source (a registered folder, or a skills or memory path), as of the last scan. */
export class SourceIndex {
  /** The files by path. `stamp` changes whenever the file does. `content` is undefined for a binary or oversized file. */
  readonly files = new Map<string, { stamp: string; content: FileContent | undefined }>();
  /** `$MYCO_HOME`, if it is inside the source. It is never indexed, since it holds the rollouts and the vectors. */
  readonly #home: string[];
  readonly #watch: Promise<AsyncSubscription | undefined>;
  isClosed = false;

  constructor(
    readonly source: SearchSource,
    private readonly deps: SourceIndexDeps,
  ) {
    const home = realPathOf(deps.setup.home);
    this.#home = isUnder(home, source.path) ? [home] : [];
    // A failure to watch is harmless, since every search scans the source first.
    this.#watch = this.#startWatching().catch(fallBackTo(undefined, isNotBug));
  }

  passages(): Passage[] {
    return [...new Set([...this.files.values()].flatMap(({ content }) => content?.passages ?? []))];
  }

  /** Indexes the files that are new or changed since the last scan, and drops those that are gone. */
  async scan(): Promise<void> {
    const { contents, report } = this.deps;
    const stamps = new Map((await this.#list()).map((path) => [path, stampOf(path)]));
    for (const path of this.files.keys()) if (!stamps.has(path)) this.#remove(path);
    const changed = [...stamps].filter(([path, stamp]) => this.files.get(path)?.stamp !== stamp);
    for (const [index, [path, stamp]] of changed.entries()) {
      await yieldIfDue();
      if (this.isClosed) return;
      const text = readText(path);
      const content = text === undefined ? undefined : contents.retain(text);
      this.#remove(path);
      this.files.set(path, { stamp, content });
      report({ stage: 'index', subject: this.source.path, done: index + 1, total: changed.length });
    }
  }

  close(): void {
    this.isClosed = true;
    for (const path of this.files.keys()) this.#remove(path);
    // Unsubscribing fails if the folder has been deleted, which is harmless.
    this.#watch.then((watch) => watch?.unsubscribe()).catch(fallBackTo(undefined, isNotBug));
  }

  #remove(path: string): void {
    this.deps.contents.release(this.files.get(path)?.content);
    this.files.delete(path);
  }

  async #list(): Promise<string[]> {
    const { path, isKnowledge } = this.source;
    if (!existsSync(path)) return [];
    if (lstatSync(path).isFile()) return [path];
    const shell = localShell(process.env);
    const target = await inspectTarget(shell, path, path);
    const home = this.#home.map((folder) => `/${relative(target.base, folder).replace(/[*?[\]{}\\]/g, '\\$&')}/**`);
    const ignore = [...GENERATED, ...home, ...(isKnowledge ? ['node_modules'] : this.deps.setup.ignore)];
    const { items, isCut } = await new FileTree(shell, target, { ignore, includesIgnored: isKnowledge }).files();
    if (!isCut && items.length <= MAX_FILES) return items;
    throw new MycoError('LimitReached', `${path} has over ${MAX_FILES} files, which is too many to index.`, {
      hint: 'Register folders inside it instead, or add to `search.ignore`.',
    });
  }

  async #startWatching(): Promise<AsyncSubscription> {
    const { default: watcher } = await import('@parcel/watcher');
    // Name the backend, or @parcel/watcher would start Watchman's daemon.
    const backend = process.platform === 'darwin' ? 'fs-events' : 'inotify';
    return watcher.subscribe(this.source.path, this.deps.onChange, { backend, ignore: [...UNWATCHED, ...this.#home] });
  }
}

function stampOf(path: string): string {
  return orElse('', () => {
    const { ino, size, ctimeMs } = lstatSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  });
}

/** A file's text. Undefined for a binary file, or for a symlink, whose target is indexed under its own path if it is in the source. */
function readText(path: string): string | undefined {
  if (orElse('', () => realpathSync.native(path)) !== path) return undefined;
  const bytes = catchUnreadable(() => readProjectFile(path, { root: dirname(path), maxBytes: MAX_FILE_BYTES }));
  const text = bytes && decodeText(bytes);
  return text?.includes('\0') ? undefined : text;
}
