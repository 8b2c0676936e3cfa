import { existsSync, lstatSync, realpathSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import type { AsyncSubscription } from '@parcel/watcher';
import { fallBackTo, isNotBug, MycoError, orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { textIfReadable } from '../../core/project-file.ts';
import { localShell } from '../live/shell.ts';
import { targetOf } from '../live/target.ts';
import { Tree } from '../live/tree.ts';
import type { ReportProgress, SearchSetup, SearchSource } from '../protocol.ts';
import { realPathOf } from '../scope.ts';
import { takeBreakIfDue } from './yield.ts';
import type { Content, Contents, Passage } from './contents.ts';

const LARGEST_BYTES = 256 * 1024;
const MOST_FILES = 50_000;
const GENERATED = [
  '*.lock',
  'package-lock.json',
  'pnpm-lock.yaml',
  'go.sum',
  '*.min.js',
  '*.min.css',
  '*.map',
  '*.svg',
];
const UNWATCHED = ['**/.git/**', '**/node_modules/**'];

export interface ShelfDeps {
  setup: SearchSetup;
  contents: Contents;
  report: ReportProgress;
  onChange: () => void;
}

/** The files of one source, as they were at the last scan. */
export class Shelf {
  /** A file that is binary or too large has no content. */
  readonly files = new Map<string, { stamp: string; content: Content | undefined }>();
  /** `$MYCO_HOME`, if it is inside the source. It has every rollout, and the vectors themselves. */
  readonly #home: string[];
  readonly #watch: Promise<AsyncSubscription | undefined>;
  #isClosed = false;

  constructor(
    readonly source: SearchSource,
    private readonly deps: ShelfDeps,
  ) {
    const home = realPathOf(deps.setup.home);
    this.#home = isUnder(home, source.path) ? [home] : [];
    // Each search scans as well, so what cannot be watched is only indexed later.
    this.#watch = this.#startWatching().catch(fallBackTo(undefined, isNotBug));
  }

  passages(): Passage[] {
    return [...new Set([...this.files.values()].flatMap(({ content }) => content?.passages ?? []))];
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** Reads what has changed. */
  async scan(): Promise<void> {
    const { contents, report } = this.deps;
    const stamps = new Map((await this.#list()).map((path) => [path, stampOf(path)]));
    for (const path of this.files.keys()) if (!stamps.has(path)) this.#remove(path);
    const changed = [...stamps].filter(([path, stamp]) => this.files.get(path)?.stamp !== stamp);
    for (const [index, [path, stamp]] of changed.entries()) {
      await takeBreakIfDue();
      if (this.#isClosed) return;
      const text = textOf(path);
      const content = text === undefined ? undefined : contents.hold(text);
      this.#remove(path);
      this.files.set(path, { stamp, content });
      report({ stage: 'index', subject: this.source.path, done: index + 1, total: changed.length });
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const path of this.files.keys()) this.#remove(path);
    // A folder that has gone has no watch to end.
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
    const target = await targetOf(shell, path, path);
    const home = this.#home.map((folder) => `/${relative(target.base, folder).replace(/[*?[\]{}\\]/g, '\\$&')}/**`);
    const ignore = [...GENERATED, ...home, ...(isKnowledge ? ['node_modules'] : this.deps.setup.ignore)];
    const { items, isCut } = await new Tree(shell, target, { ignore, isUnfiltered: isKnowledge }).files();
    if (!isCut && items.length <= MOST_FILES) return items;
    throw new MycoError('LimitReached', `${path} has over ${MOST_FILES} files, which is too many to index.`, {
      hint: 'Register folders inside it instead, or add to `search.ignore`.',
    });
  }

  async #startWatching(): Promise<AsyncSubscription> {
    const { default: watcher } = await import('@parcel/watcher');
    // Left to choose, it would start Watchman's daemon.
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

/** A link is left out, since the file that it leads to is indexed by its own name, if it is in the source at all. */
function textOf(path: string): string | undefined {
  if (orElse('', () => realpathSync.native(path)) !== path) return undefined;
  const text = textIfReadable(path, { root: dirname(path), maxBytes: LARGEST_BYTES });
  return text?.includes('\0') ? undefined : text;
}
