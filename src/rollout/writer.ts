import { channel } from 'node:diagnostics_channel';
import { appendFileSync } from 'node:fs';
import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setImmediate as endOfTurn } from 'node:timers/promises';
import { messageOf, MycoError } from '../core/errors.ts';
import { blobName, syncFolder, writeBlob, writeDurably } from './blobs.ts';
import { decode, parsed, rolloutFile, type Place } from './replay.ts';
import type { RolloutRecord } from './records.ts';

const LONGEST_INLINE_RECORD = 64 * 1024;

/** Says when each batch is `written` and `durable`, to whoever measures that. */
const progress = channel('myco:rollout');

interface Batch {
  lines: string[];
  appendedAt: number[];
  blobs: Map<string, string>;
  written: Promise<void>;
  durable: Promise<void>;
}

/** Appends lines to a rollout with group commit: each is written at once, and all that are written during one fdatasync share the next. */
export class RolloutWriter {
  readonly folder: string;
  readonly #file: FileHandle;
  #size: number;
  #gathering: Batch | undefined;
  /** Once one of these has failed so does every later batch, which leaves no gap in the file. */
  #written: Promise<void> = Promise.resolve();
  #synced: Promise<void> = Promise.resolve();
  #durable: Promise<void> = Promise.resolve();
  #isSyncDue = false;

  private constructor(folder: string, file: FileHandle, size: number) {
    this.folder = folder;
    this.#size = size;
    this.#file = file;
  }

  static async create(folder: string): Promise<RolloutWriter> {
    try {
      await mkdir(folder, { recursive: true, mode: 0o700 });
      const file = await open(rolloutFile(folder), 'ax+', 0o600);
      await Promise.all([syncFolder(folder), syncFolder(dirname(folder))]);
      return new RolloutWriter(folder, file, 0);
    } catch (error) {
      throw unwritable(folder, error);
    }
  }

  /** Goes on after the first `size` bytes. Whatever follows them is moved to a file of its own, which `torn` names. */
  static async reopen(folder: string, size: number): Promise<{ writer: RolloutWriter; torn?: string }> {
    let file: FileHandle | undefined;
    try {
      file = await open(rolloutFile(folder), 'a+');
      const rest = await buffer(file.createReadStream({ start: size, autoClose: false }));
      const torn = rest.length > 0 ? join(folder, `torn-${Date.now()}`) : undefined;
      if (torn) {
        await writeDurably(torn, rest);
        await file.truncate(size);
      }
      // Its last writer may have died before it synced records that are now going to be acted on.
      await file.datasync();
      return { writer: new RolloutWriter(folder, file, size), torn };
    } catch (error) {
      await file?.close();
      throw unwritable(folder, error);
    }
  }

  /** Resolves when all that has been appended is durable. */
  get durable(): Promise<void> {
    return this.#durable;
  }

  /** `body` is the entry of `record` as JSON. */
  append({ seq, time, type }: RolloutRecord, body: string): Pick<Batch, 'written' | 'durable'> & { place: Place } {
    const batch = (this.#gathering ??= this.#nextBatch());
    let line = `{"seq":${seq},"time":${time},${body.slice(1)}\n`;
    if (body.length > LONGEST_INLINE_RECORD) {
      const blob = blobName(body);
      batch.blobs.set(blob, body);
      line = `${JSON.stringify({ seq, time, type, blob })}\n`;
    }
    batch.lines.push(line);
    if (progress.hasSubscribers) batch.appendedAt.push(performance.now());
    const place = { seq, offset: this.#size, length: Buffer.byteLength(line) };
    this.#size += place.length;
    return { place, written: batch.written, durable: batch.durable };
  }

  async read(places: readonly Place[]): Promise<RolloutRecord[]> {
    if (places.length > 0) await this.#durable;
    return Promise.all(
      places.map(async ({ seq, offset, length }) => {
        const line = Buffer.alloc(length);
        await this.#file.read(line, 0, length, offset);
        return decode(this.folder, parsed(line), seq);
      }),
    );
  }

  /** Whoever appended has already been told of a failure. */
  async close(): Promise<void> {
    await Promise.allSettled([this.#durable]);
    await this.#file.close();
  }

  #nextBatch(): Batch {
    const content: Omit<Batch, 'written' | 'durable'> = { lines: [], appendedAt: [], blobs: new Map() };
    const { lines, appendedAt, blobs } = content;
    this.#written = this.#written.then(async () => {
      this.#gathering = undefined;
      for (const [name, body] of blobs) await writeBlob(this.folder, name, body);
      // To the page cache, which takes less time than handing it to another thread would.
      appendFileSync(this.#file.fd, lines.join(''));
      progress.publish({ stage: 'written', appendedAt });
    });
    this.#durable = this.#written
      .finally(() => this.#sync())
      .then(
        () => progress.publish({ stage: 'durable', appendedAt }),
        (error: unknown) => Promise.reject(unwritable(this.folder, error)),
      );
    return { ...content, written: this.#written, durable: this.#durable };
  }

  /** Resolves once an fdatasync that has yet to begin has ended. */
  #sync(): Promise<void> {
    if (this.#isSyncDue) return this.#synced;
    this.#isSyncDue = true;
    return (this.#synced = this.#synced.then(async () => {
      await endOfTurn();
      this.#isSyncDue = false;
      await this.#file.datasync().catch((error: Error) => {
        this.#written = this.#synced;
        throw error;
      });
    }));
  }
}

export function unwritable(folder: string, cause: unknown): MycoError {
  return new MycoError('RolloutUnwritable', `Cannot write ${rolloutFile(folder)}: ${messageOf(cause)}`, { cause });
}
