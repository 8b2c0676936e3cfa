import { randomUUID } from 'node:crypto';
import { appendFileSync, lstatSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { getOrCreate } from '../../core/maps.ts';

/** The most that one folder holds. To stay within it, the files that were written longest ago are removed. */
const FOLDER_BYTES = 256 * 1024 * 1024;

const folders = new Map<string, SpillFolder>();

/** A folder for output that was too long to show, which all commands of a session share. */
export class SpillFolder {
  /** The size of each file, in the order of their last writes. */
  readonly #sizes = new Map<string, number>();
  #bytes = 0;

  static at(path: string): SpillFolder {
    return getOrCreate(folders, path, () => new SpillFolder(path));
  }

  /** Counts the files that an earlier host process left in the folder towards the size limit. */
  private constructor(private readonly path: string) {
    const found = orElse([], () => readdirSync(path)).flatMap((name) => {
      const stats = orElse(undefined, () => lstatSync(join(path, name)));
      return stats?.isFile() ? { file: join(path, name), stats } : [];
    });
    for (const { file, stats } of found.sort((a, b) => a.stats.mtimeMs - b.stats.mtimeMs))
      this.#count(file, stats.size);
  }

  /** Names a new file, which its first `append` creates. */
  add(): string {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    const file = join(this.path, `${randomUUID().slice(0, 13)}.log`);
    this.#count(file, 0);
    return file;
  }

  /** False once the file has been removed. */
  has(file: string): boolean {
    return this.#sizes.has(file);
  }

  append(file: string, bytes: Buffer): void {
    this.#count(file, bytes.length);
    for (const oldest of this.#sizes.keys()) {
      if (this.#bytes <= FOLDER_BYTES) break;
      this.remove(oldest);
    }
    appendFileSync(file, bytes, { mode: 0o600 });
  }

  remove(file: string): void {
    this.#bytes -= this.#sizes.get(file) ?? 0;
    this.#sizes.delete(file);
    orElse(undefined, () => rmSync(file, { force: true }));
  }

  #count(file: string, addedBytes: number): void {
    const size = (this.#sizes.get(file) ?? 0) + addedBytes;
    this.#sizes.delete(file);
    this.#sizes.set(file, size);
    this.#bytes += addedBytes;
  }
}
