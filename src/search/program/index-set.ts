import { existsSync } from 'node:fs';
import { waitAtMost } from '../../core/abort.ts';
import { fallBackTo } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type {
  IndexSize,
  PassageHit,
  RankRequest,
  RankResult,
  ReportProgress,
  SearchSetup,
  SearchSource,
} from '../protocol.ts';
import { ContentStore, type FileContent, type Passage } from './content-store.ts';
import type { Embedder } from './embedder.ts';
import { SourceIndex } from './source-index.ts';
import { yieldIfDue } from './yield-to-event-loop.ts';

const RESCAN_DELAY_MS = 500;
/** An index unused for this long is closed, since another process may have unregistered its folder. */
const UNUSED_MS = 3_600_000;

interface Entry {
  index: SourceIndex;
  usedAt: number;
  /** Set by the first semantic search of this source. From then on, changed files are embedded in the background. */
  embedder?: Embedder;
  embedding?: Promise<void>;
  rescanTimer?: NodeJS.Timeout;
}

/** The indexes of all sources that have been searched, kept up to date as their files change. */
export class IndexSet {
  readonly #entries = new Map<string, Entry>();
  readonly #contents = new ContentStore();
  /** Runs one scan or one embedding at a time, so a search waits for a single passage and not for a whole folder. */
  readonly #mutex = new Semaphore();
  #embedder: Promise<Embedder> | undefined;

  constructor(
    private readonly setup: SearchSetup,
    private readonly report: ReportProgress,
  ) {}

  async index(source: SearchSource, embeds: boolean, signal?: AbortSignal): Promise<IndexSize> {
    const entry = await this.#scan(source, signal);
    if (embeds) await this.#embed(entry, await this.#loadEmbedder());
    const files = [...entry.index.files.values()].filter(({ content }) => content);
    return { files: files.length, passages: entry.index.passages().length };
  }

  forget(folder: string): void {
    this.#closeWhere(({ index }) => !index.source.isKnowledge && isUnder(index.source.path, folder));
  }

  async rank(request: RankRequest, signal?: AbortSignal): Promise<RankResult> {
    const { mode, query, sources, maxWaitMs } = request;
    this.#closeWhere(({ index, usedAt }) => !existsSync(index.source.path) || Date.now() - usedAt > UNUSED_MS);
    if (mode === 'semantic') await waitAtMost(undefined, this.#loadEmbedder(), signal);
    signal?.throwIfAborted();
    const entries = await Promise.all(sources.map((source) => this.#scan(source, signal)));
    if (mode === 'indexed') {
      const scores = this.#contents.scores(query);
      const { hits, passages } = bestHits(entries, request, ({ id }) => scores.get(id));
      return { hits: hits.map((hit) => ({ ...hit, score: undefined })), passages, unembedded: 0 };
    }

    const embedder = await this.#loadEmbedder();
    await waitAtMost(maxWaitMs, Promise.all(entries.map((entry) => this.#embed(entry, embedder))), signal);
    const wanted = await this.#mutex.run(() => embedder.embed(query), signal);
    const { hits, passages, scored } = bestHits(entries, request, ({ vector }) => vector && cosine(vector, wanted));
    return { hits, passages, unembedded: passages - scored };
  }

  async #scan(source: SearchSource, signal?: AbortSignal): Promise<Entry> {
    const { setup, report } = this;
    const key = JSON.stringify(source);
    const onChange = (): void => this.#scheduleRescan(entry);
    const entry: Entry = this.#entries.get(key) ?? {
      index: new SourceIndex(source, { setup, contents: this.#contents, report, onChange }),
      usedAt: 0,
    };
    entry.usedAt = Date.now();
    this.#entries.set(key, entry);
    // Always scan before a search: the file watcher lags, and an agent may search for what it has just written.
    const scan = this.#mutex.run(() => entry.index.scan());
    await waitAtMost(undefined, scan, signal);
    signal?.throwIfAborted();
    return entry;
  }

  #scheduleRescan(entry: Entry): void {
    const rescan = async (): Promise<void> => {
      await this.#mutex.run(() => entry.index.scan()).finally(() => (entry.rescanTimer = undefined));
      if (entry.embedder) await this.#embed(entry, entry.embedder);
    };
    // Ignore a background failure: the next search hits it too, and can report it to its caller.
    entry.rescanTimer ??= setTimeout(() => void rescan().catch(fallBackTo(undefined)), RESCAN_DELAY_MS);
  }

  #embed(entry: Entry, embedder: Embedder): Promise<void> {
    entry.embedder = embedder;
    return (entry.embedding ??= this.#embedMissing(entry.index, embedder).finally(() => (entry.embedding = undefined)));
  }

  async #embedMissing(index: SourceIndex, embedder: Embedder): Promise<void> {
    const missing: Passage[] = [];
    for (const passage of index.passages().filter(({ vector }) => !vector)) {
      await yieldIfDue();
      passage.vector ??= embedder.cache.get(passage.text);
      if (!passage.vector) missing.push(passage);
    }
    for (const [position, passage] of missing.entries()) {
      if (index.isClosed) return;
      await yieldIfDue();
      await this.#mutex.run(async () => (passage.vector ??= await embedder.embedCached(passage.text)));
      this.report({ stage: 'embed', subject: index.source.path, done: position + 1, total: missing.length });
    }
    if (index.passages().some(({ vector }) => !vector)) await this.#embedMissing(index, embedder);
  }

  /** Loads the embedder once. A failure is not cached, since the user may fix its cause. */
  #loadEmbedder(): Promise<Embedder> {
    return (this.#embedder ??= import('./embedder.ts')
      .then(({ Embedder }) => Embedder.load(this.setup, this.report))
      .catch((error: unknown) => {
        this.#embedder = undefined;
        throw error;
      }));
  }

  #closeWhere(isDone: (entry: Entry) => boolean): void {
    for (const [key, entry] of this.#entries) {
      if (!isDone(entry)) continue;
      clearTimeout(entry.rescanTimer);
      entry.index.close();
      this.#entries.delete(key);
    }
  }
}

function bestHits(
  entries: Entry[],
  { within, except, limit }: RankRequest,
  scoreOf: (passage: Passage) => number | undefined,
): { hits: PassageHit[]; passages: number; scored: number } {
  const files = new Map<string, FileContent>();
  for (const { index } of entries) {
    for (const [path, { content }] of index.files) {
      const isExcepted = except !== undefined && !index.source.isKnowledge && isUnder(path, except);
      if (content && isUnder(path, within) && !isExcepted) files.set(path, content);
    }
  }
  const scored: { path: string; digest: string; passage: Passage; score: number }[] = [];
  let passages = 0;
  for (const [path, { digest, passages: all }] of files) {
    passages += all.length;
    for (const passage of all) {
      const score = scoreOf(passage);
      if (score !== undefined) scored.push({ path, digest, passage, score });
    }
  }
  const top = scored.sort((a, b) => b.score - a.score).slice(0, limit);
  const hits = top.map(({ passage: { line, endLine, text }, ...hit }) => ({ ...hit, line, endLine, text }));
  return { hits, passages, scored: scored.length };
}

/** Cosine similarity of two vectors of length 1. */
function cosine(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] ?? 0) * (b[index] ?? 0);
  return sum;
}
