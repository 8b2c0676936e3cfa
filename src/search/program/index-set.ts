import { existsSync } from 'node:fs';
import { waitAtMost } from '../../core/abort.ts';
import { fallBackTo } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { IndexSize, PassageHit, Ranked, Ranking, ReportProgress, SearchSetup, SearchSource } from '../protocol.ts';
import { takeBreakIfDue } from './yield.ts';
import { Contents, type Content, type Passage } from './contents.ts';
import type { Embedder } from './embedder.ts';
import { Shelf } from './source-index.ts';

const SETTLE_MS = 500;
/** A source may have been dropped by another process, or absorbed. */
const UNUSED_MS = 3_600_000;

interface Entry {
  shelf: Shelf;
  usedAt: number;
  /** Set once a search by meaning has covered it. From then on, what changes is embedded too. */
  embedder?: Embedder;
  embedding?: Promise<void>;
  settling?: NodeJS.Timeout;
}

/** Every source that has been searched, kept up to date. */
export class Library {
  readonly #entries = new Map<string, Entry>();
  readonly #contents = new Contents();
  /** Scans and single passages take turns, so that a search waits for one passage and not for all. */
  readonly #turns = new Semaphore();
  #embedder: Promise<Embedder> | undefined;

  constructor(
    private readonly setup: SearchSetup,
    private readonly report: ReportProgress,
  ) {}

  async index(source: SearchSource, embeds: boolean, signal?: AbortSignal): Promise<IndexSize> {
    const entry = await this.#scanned(source, signal);
    if (embeds) await this.#embed(entry, await this.#loadEmbedder());
    const { shelf } = entry;
    return {
      files: [...shelf.files.values()].filter(({ content }) => content).length,
      passages: shelf.passages().length,
    };
  }

  forget(folder: string): void {
    this.#closeWhere(({ shelf }) => !shelf.source.isKnowledge && isUnder(shelf.source.path, folder));
  }

  async rank(ranking: Ranking, signal?: AbortSignal): Promise<Ranked> {
    const { mode, query, sources, patienceMs } = ranking;
    this.#closeWhere(({ shelf, usedAt }) => !existsSync(shelf.source.path) || Date.now() - usedAt > UNUSED_MS);
    if (mode === 'semantic') await waitAtMost(undefined, this.#loadEmbedder(), signal);
    signal?.throwIfAborted();
    const entries = await Promise.all(sources.map((source) => this.#scanned(source, signal)));
    if (mode === 'indexed') {
      const scores = this.#contents.scores(query);
      const { hits, passages } = best(entries, ranking, ({ id }) => scores.get(id));
      return { hits: hits.map((hit) => ({ ...hit, score: undefined })), passages, unembedded: 0 };
    }

    const embedder = await this.#loadEmbedder();
    await waitAtMost(patienceMs, Promise.all(entries.map((entry) => this.#embed(entry, embedder))), signal);
    const wanted = await this.#turns.run(() => embedder.embed(query), signal);
    const { hits, passages, scored } = best(entries, ranking, ({ vector }) => vector && cosine(vector, wanted));
    return { hits, passages, unembedded: passages - scored };
  }

  async #scanned(source: SearchSource, signal?: AbortSignal): Promise<Entry> {
    const { setup, report } = this;
    const key = JSON.stringify(source);
    const onChange = (): void => this.#catchUpSoon(entry);
    const entry: Entry = this.#entries.get(key) ?? {
      shelf: new Shelf(source, { setup, contents: this.#contents, report, onChange }),
      usedAt: 0,
    };
    entry.usedAt = Date.now();
    this.#entries.set(key, entry);
    // The watcher reports late, and an agent may search for what it has just written.
    const scan = this.#turns.run(() => entry.shelf.scan());
    await waitAtMost(undefined, scan, signal);
    signal?.throwIfAborted();
    return entry;
  }

  #catchUpSoon(entry: Entry): void {
    const catchUp = async (): Promise<void> => {
      await this.#turns.run(() => entry.shelf.scan()).finally(() => (entry.settling = undefined));
      if (entry.embedder) await this.#embed(entry, entry.embedder);
    };
    // The next search meets the same failure, and has someone to tell.
    entry.settling ??= setTimeout(() => void catchUp().catch(fallBackTo(undefined)), SETTLE_MS);
  }

  #embed(entry: Entry, embedder: Embedder): Promise<void> {
    entry.embedder = embedder;
    return (entry.embedding ??= this.#fill(entry.shelf, embedder).finally(() => (entry.embedding = undefined)));
  }

  async #fill(shelf: Shelf, embedder: Embedder): Promise<void> {
    const missing: Passage[] = [];
    for (const passage of shelf.passages().filter(({ vector }) => !vector)) {
      await takeBreakIfDue();
      passage.vector ??= embedder.cache.get(passage.text);
      if (!passage.vector) missing.push(passage);
    }
    for (const [index, passage] of missing.entries()) {
      if (shelf.isClosed) return;
      await takeBreakIfDue();
      await this.#turns.run(async () => (passage.vector ??= await embedder.embedOnce(passage.text)));
      this.report({ stage: 'embed', subject: shelf.source.path, done: index + 1, total: missing.length });
    }
    if (shelf.passages().some(({ vector }) => !vector)) await this.#fill(shelf, embedder);
  }

  /** A failure is not kept, since the user may mend its cause. */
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
      clearTimeout(entry.settling);
      entry.shelf.close();
      this.#entries.delete(key);
    }
  }
}

function best(
  entries: Entry[],
  { within, except, limit }: Ranking,
  scoreOf: (passage: Passage) => number | undefined,
): { hits: PassageHit[]; passages: number; scored: number } {
  const files = new Map<string, Content>();
  for (const { shelf } of entries) {
    for (const [path, { content }] of shelf.files) {
      const isExcepted = except !== undefined && !shelf.source.isKnowledge && isUnder(path, except);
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

/** Of two unit vectors. */
function cosine(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] ?? 0) * (b[index] ?? 0);
  return sum;
}
