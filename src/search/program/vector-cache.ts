import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { digestOf } from '../content-hash.ts';

export const DIMENSIONS = 384;

/** Caches one model's vectors on disk, a file for each, named by the text's hash. Processes share it with no lock. */
export class VectorCache {
  constructor(private readonly folder: string) {}

  get(text: string): Float32Array | undefined {
    const bytes = orElse(undefined, () => readFileSync(this.#fileOf(text)));
    // Writes are not fsynced, so a power cut can leave a truncated file.
    const isWhole = bytes?.length === DIMENSIONS * Float32Array.BYTES_PER_ELEMENT;
    return isWhole ? new Float32Array(new Uint8Array(bytes).buffer) : undefined;
  }

  set(text: string, vector: Float32Array): void {
    const file = this.#fileOf(text);
    const temporary = `${file}.${process.pid}`;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(temporary, vector);
    renameSync(temporary, file);
  }

  #fileOf(text: string): string {
    const digest = digestOf(text);
    return join(this.folder, digest.slice(0, 2), digest.slice(2));
  }
}
