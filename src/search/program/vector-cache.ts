import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { digestOf } from '../digest.ts';

export const DIMENSIONS = 384;

/** One model's vectors, in a file each, named by the hash of the text. So processes share them with no lock. */
export class VectorCache {
  constructor(private readonly folder: string) {}

  get(text: string): Float32Array | undefined {
    const bytes = orElse(undefined, () => readFileSync(this.#fileOf(text)));
    // Nothing is synced, so a power cut can leave a file short.
    const isWhole = bytes?.length === DIMENSIONS * Float32Array.BYTES_PER_ELEMENT;
    return isWhole ? new Float32Array(new Uint8Array(bytes).buffer) : undefined;
  }

  set(text: string, vector: Float32Array): void {
    const file = this.#fileOf(text);
    const draft = `${file}.${process.pid}`;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(draft, vector);
    renameSync(draft, file);
  }

  #fileOf(text: string): string {
    const digest = digestOf(text);
    return join(this.folder, digest.slice(0, 2), digest.slice(2));
  }
}
