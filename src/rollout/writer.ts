import { mkdir, open, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { messageOf, MycoError } from '../core/errors.ts';
import { blobName, syncFolder, writeBlob, writeDurably } from './blobs.ts';
import { decode, parsed, rolloutFile, type Place } from './replay.ts';
import type { RolloutRecord } from './records.ts';

const LONGEST_INLINE_RECORD = 64 * 1024;

interface Batch {
  lines: string[];
  blobs: Map<string, string>;
  durable: Promise<void>;
}

/** Appends lines to a rollout with group commit: all that arrives during one write shares the next fdatasync. */
export class RolloutWriter {
  readonly folder: string;
  readonly #file: FileHandle;
  #size: number;
  #gathering: Batch | undefined;
  /** Once this has failed so does every later batch, which leaves no gap in the file. */
  #durable: Promise<void> = Promise.resolve();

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
  append({ seq, time, type }: RolloutRecord, body: string): { place: Place; durable: Promise<void> } {
    const batch = (this.#gathering ??= this.#nextBatch());
    let line = `{"seq":${seq},"time":${time},${body.slice(1)}\n`;
    if (body.length > LONGEST_INLINE_RECORD) {
      const blob = blobName(body);
      batch.blobs.set(blob, body);
      line = `${JSON.stringify({ seq, time, type, blob })}\n`;
    }
    batch.lines.push(line);
    const place = { seq, offset: this.#size, length: Buffer.byteLength(line) };
    this.#size += place.length;
    return { place, durable: batch.durable };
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
    const lines: string[] = [];
    const blobs = new Map<string, string>();
    this.#durable = this.#durable.then(async () => {
      this.#gathering = undefined;
      try {
        for (const [name, content] of blobs) await writeBlob(this.folder, name, content);
        await this.#file.appendFile(lines.join(''));
        await this.#file.datasync();
      } catch (error) {
        throw unwritable(this.folder, error);
      }
    });
    return { lines, blobs, durable: this.#durable };
  }
}

export function unwritable(folder: string, cause: unknown): MycoError {
  return new MycoError('RolloutUnwritable', `Cannot write ${rolloutFile(folder)}: ${messageOf(cause)}`, { cause });
}
