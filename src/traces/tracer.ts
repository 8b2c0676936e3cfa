import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseTraceParent } from '@opentelemetry/core';
import * as z from 'zod';
import type { TraceSettings } from '../config/trace-settings.ts';
import { waitAtMost } from '../core/abort.ts';
import { writeAtomically } from '../core/atomic-write.ts';
import { messageOf, orElse, type Warn } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import type { Redact } from '../core/secrets.ts';
import { replayInBatches } from '../rollout/replay.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { Collector } from './collector.ts';
import { SpanContent } from './content.ts';
import type { TraceSpan } from './open-spans.ts';
import { SpanFold } from './span-fold.ts';

const BATCH_SPANS = 256;
/** A span with content can have tens of kilobytes, and collectors limit the size of a request. */
const BATCH_SPANS_WITH_CONTENT = 32;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 60_000;

/** What a later process needs to continue the trace: its outer span, and the last record whose spans were taken. */
const progressSchema = z.object({ traceparent: z.string().optional(), sentThrough: z.int() });

interface TracedSession extends SessionRef {
  /** Set if the session copies the records of a fleet run, which goes on whether or not this process lives. */
  isCopied: boolean;
}

/**
 * Exports a session's spans. Events only wake the tracer, which reads the records from the rollout at the collector's pace.
 * So it holds one batch however slow the collector is, and the next process sends what this one could not.
 */
export class Tracer {
  readonly #file: string;
  readonly #progress: z.infer<typeof progressSchema>;
  readonly #collector: Collector;
  readonly #closing = new AbortController();
  readonly #abandoned = new AbortController();
  readonly #finished: Promise<void>;
  #hasNews = false;
  #wake = (): void => undefined;
  #sendingSince: number | undefined;
  #hasWarned = false;

  constructor(
    { id, folder, isCopied }: TracedSession,
    private readonly settings: TraceSettings,
    private readonly redact: Redact,
    private readonly warn: Warn,
  ) {
    this.#file = join(folder, 'traces.json');
    const stored = orElse(undefined, () => parseJson(readFileSync(this.#file, 'utf8'), progressSchema));
    this.#progress = stored ?? { traceparent: settings.traceparent, sentThrough: 0 };
    this.#saveProgress();
    const parent = parseTraceParent(this.#progress.traceparent ?? '');
    const outer = parent ? { ...parent, isRemote: true } : undefined;
    this.#collector = new Collector(settings, id, outer, this.#abandoned.signal);
    const fold = new SpanFold(new SpanContent(settings.capturesContent, redact), { outer, isCopied });
    this.#finished = this.#follow(folder, fold).catch((error: unknown) => this.#warnOnce(messageOf(error)));
  }

  readonly onEvent = (): void => {
    this.#hasNews = true;
    this.#wake();
  };

  /** Sends what is left, for at most `flushMs`. The time that a request has already gone unanswered counts. */
  async close(): Promise<void> {
    const { flushMs } = this.settings;
    this.#closing.abort();
    this.onEvent();
    const waited = Date.now() - (this.#sendingSince ?? Date.now());
    await waitAtMost(Math.max(0, flushMs - waited), this.#finished);
    this.#abandoned.abort(new Error(`it had not taken them all ${flushMs} ms after the end`));
    await this.#finished;
  }

  async #follow(folder: string, fold: SpanFold): Promise<void> {
    const most = this.settings.capturesContent ? BATCH_SPANS_WITH_CONTENT : BATCH_SPANS;
    const batch: TraceSpan[] = [];
    let seq = 0;
    const flush = async (): Promise<void> => {
      if (batch.length === 0) return;
      await this.#deliver(batch.splice(0));
      this.#progress.sentThrough = seq;
      this.#saveProgress();
    };
    for await (const records of replayInBatches(folder, () => flush().then(() => this.#awaitNews()))) {
      this.#abandoned.signal.throwIfAborted();
      for (const [record] of records) {
        seq = record.seq;
        const ended = fold.apply(record);
        if (seq > this.#progress.sentThrough) batch.push(...ended.filter((span) => this.#collector.isSampled(span)));
        if (batch.length >= most) await flush();
      }
    }
  }

  /** Resolves with true once more records have had time to gather, or with false if no more will come. */
  async #awaitNews(): Promise<boolean> {
    if (!this.#hasNews && this.#closing.signal.aborted) return false;
    if (!this.#hasNews) await new Promise<void>((resolve) => (this.#wake = resolve));
    await this.#pause(this.settings.batchMs);
    this.#hasNews = false;
    return true;
  }

  /** Tries until the collector takes the spans or refuses them for good. Throws if it fails after the session's end. */
  async #deliver(spans: TraceSpan[]): Promise<void> {
    for (let retryMs = FIRST_RETRY_MS; ; retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS)) {
      this.#sendingSince = Date.now();
      const problem = await this.#collector.send(spans);
      this.#sendingSince = undefined;
      if (problem) this.#warnOnce(problem.reason);
      if (!problem?.mayPass) return;
      if (this.#closing.signal.aborted) throw new Error(problem.reason);
      await this.#pause(retryMs);
    }
  }

  #pause(ms: number): Promise<void> {
    return waitAtMost(ms, new Promise(() => undefined), this.#closing.signal);
  }

  /** Saves how far the spans have been sent. A failure is ignored: a resume then sends some spans again, under the same ids. */
  #saveProgress(): void {
    orElse(undefined, () => writeAtomically(this.#file, Buffer.from(JSON.stringify(this.#progress))));
  }

  #warnOnce(reason: string): void {
    // Show only the origin, since the rest of the URL may hold a token.
    const { origin } = new URL(this.settings.url);
    if (!this.#hasWarned) this.warn(this.redact(`Traces could not be sent to ${origin}: ${reason}.`));
    this.#hasWarned = true;
  }
}
