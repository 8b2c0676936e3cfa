import { channel } from 'node:diagnostics_channel';
import { appendFileSync, ftruncateSync } from 'node:fs';
import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { setImmediate as endOfTurn } from 'node:timers/promises';
import { isBug, isOutOfSpace, messageOf, MycoError } from '../core/errors.ts';
import { blobName, syncFolder, writeBlob, writeDurably } from './blobs.ts';
import { decodeRecord, parsed, rolloutFile, type RecordPosition } from './replay.ts';
import type { RolloutRecord } from './records.ts';

const LONGEST_INLINE_RECORD = 64 * 1024;

/** Tells benchmarks when each record is `written` and `durable`. */
const progress = channel('myco:rollout');

/** Appends lines to a rollout with group commit: each is written at once, and all that are written during one fdatasync share the next. */
export class RolloutWriter {
  /** Set while lines wait behind a blob, or for room on the disk. After a failure it stays set, so that every later line fails too and the file has no gap. */
  #backlog: Promise<void> | undefined;
  #synced: Promise<void> = Promise.resolve();
  #durable: Promise<void> = Promise.resolve();
  #isSyncDue = false;
  /** Called when the disk is full, with how often that write has failed before. Resolves with whether to try it again. */
  awaitRoom: ((failures: number) => Promise<boolean>) | undefined;

  private constructor(
    readonly folder: string,
    private readonly file: FileHandle,
    private size: number,
  ) {}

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
      // The last writer may have died without syncing records that are about to be acted on.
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

  /** Appends a record's line to the file. `body` is the record's entry as JSON. */
  append(
    { seq, time, origin, type }: RolloutRecord,
    body: string,
  ): { position: RecordPosition; written: Promise<void>; durable: Promise<void> } {
    const appendedAt = performance.now();
    const blob = body.length > LONGEST_INLINE_RECORD ? blobName(body) : undefined;
    const line = blob
      ? `${JSON.stringify({ seq, time, origin, type, blob })}\n`
      : `{"seq":${seq},"time":${time},${body.slice(1)}\n`;
    const position = { seq, offset: this.size, length: Buffer.byteLength(line) };
    this.size += position.length;

    let tries = 0;
    const write = (): void => {
      // A full disk may have taken a part of the line.
      if (tries++ > 0) ftruncateSync(this.file.fd, position.offset);
      // A synchronous write only reaches the page cache, and so takes less time than handing the line to the thread pool would.
      appendFileSync(this.file.fd, line);
      progress.publish({ stage: 'written', appendedAt });
    };
    const written = this.#inOrder(write, blob ? () => writeBlob(this.folder, blob, body) : undefined);
    this.#durable = written
      .finally(() => this.#sync())
      .then(
        () => progress.publish({ stage: 'durable', appendedAt }),
        (error: unknown) => Promise.reject(unwritable(this.folder, error)),
      );
    return { position, written, durable: this.#durable };
  }

  async read(positions: readonly RecordPosition[]): Promise<RolloutRecord[]> {
    if (positions.length > 0) await this.#durable;
    return Promise.all(
      positions.map(async ({ seq, offset, length }) => {
        const line = Buffer.alloc(length);
        await this.file.read(line, 0, length, offset);
        return decodeRecord(this.folder, parsed(line), seq);
      }),
    );
  }

  /** Waits for pending writes, and closes the file. Does not throw for a failed write, which `append` has already reported. */
  async close(): Promise<void> {
    await Promise.allSettled([this.#durable]);
    await this.file.close();
  }

  /** Calls `write` now, unless it must wait for `first` or for an earlier line. */
  #inOrder(write: () => void, first: (() => Promise<void>) | undefined): Promise<void> {
    if (!first && !this.#backlog) {
      try {
        write();
        return Promise.resolve();
      } catch (error) {
        if (!isOutOfSpace(error)) return (this.#backlog = Promise.reject(error));
      }
    }
    const written = (this.#backlog ?? Promise.resolve()).then(async () => {
      if (first) await this.#whenThereIsRoom(first);
      await this.#whenThereIsRoom(write);
      if (this.#backlog === written) this.#backlog = undefined;
    });
    return (this.#backlog = written);
  }

  async #whenThereIsRoom(write: () => void | Promise<void>): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        return await write();
      } catch (error) {
        if (!isOutOfSpace(error) || !(await this.awaitRoom?.(failures))) throw error;
      }
    }
  }

  /** Schedules an fdatasync, or joins one that has not begun yet, and resolves when it has ended. */
  #sync(): Promise<void> {
    if (this.#isSyncDue) return this.#synced;
    this.#isSyncDue = true;
    return (this.#synced = this.#synced.then(async () => {
      await endOfTurn();
      this.#isSyncDue = false;
      await this.file.datasync().catch((error: Error) => {
        this.#backlog = this.#synced;
        throw error;
      });
    }));
  }
}

export function unwritable(folder: string, cause: unknown): MycoError {
  if (isBug(cause)) return MycoError.from(cause);
  return new MycoError('RolloutUnwritable', `Cannot write ${rolloutFile(folder)}: ${messageOf(cause)}`, { cause });
}
