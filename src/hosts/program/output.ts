import { randomUUID } from 'node:crypto';
import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expectedMessage } from '../../core/errors.ts';

const MAX_SPILL_BYTES = 256 * 1024 * 1024;

/** Collects a command's output in bounded memory: the head and the tail in memory, and all of it in a file. */
export class BoundedOutput {
  readonly #file: string;
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  #total = 0;
  #fd: number | undefined;
  #spillFailure: string | undefined;
  #finished = false;

  constructor(
    private readonly budget: number,
    spillFolder: string,
  ) {
    this.#file = join(spillFolder, `${randomUUID().slice(0, 13)}.log`);
  }

  add(chunk: Buffer): void {
    if (this.#finished) return;
    const before = this.#total;
    this.#total += chunk.length;
    if (this.#total > this.budget && before < MAX_SPILL_BYTES) {
      this.#spill(before > this.budget ? chunk : Buffer.concat([this.#head, chunk]));
    }
    if (before < this.budget) this.#head = Buffer.concat([this.#head, chunk]).subarray(0, this.budget);
    this.#tail = Buffer.concat([this.#tail, chunk]).subarray(-this.budget);
  }

  /** Returns the output, cut to the budget. Anything that a background process prints later is dropped. */
  finish(): string {
    this.#finished = true;
    if (this.#fd !== undefined) closeSync(this.#fd);
    if (this.#total <= this.budget) return readable(this.#head);

    const half = Math.floor(this.budget / 2);
    const head = upToLastLine(this.#head.subarray(0, half));
    const tail = fromFirstLine(this.#tail.subarray(-half));
    const omitted = this.#total - head.length - tail.length;
    const notice = `[Output truncated: ${omitted} of ${this.#total} bytes are omitted here. ${this.#whereTheRestIs()}]`;
    return `${readable(head).replace(/\n?$/, '\n')}${notice}\n${readable(tail)}`;
  }

  #whereTheRestIs(): string {
    if (this.#spillFailure) return `They could not be saved: ${this.#spillFailure}`;
    return `${this.#total > MAX_SPILL_BYTES ? 'The first 256 MB are' : 'The whole output is'} in ${this.#file} `;
  }

  #spill(bytes: Buffer): void {
    if (this.#spillFailure) return;
    try {
      if (this.#fd === undefined) mkdirSync(dirname(this.#file), { recursive: true, mode: 0o700 });
      this.#fd ??= openSync(this.#file, 'wx', 0o600);
      writeFileSync(this.#fd, bytes);
    } catch (error) {
      this.#spillFailure = expectedMessage(error);
    }
  }
}

/** Output as text, without terminal control codes or null bytes. */
export function readable(bytes: Buffer): string {
  return stripVTControlCharacters(bytes.toString()).replaceAll('\0', '');
}

/** Drops an unfinished last line, unless that would lose more than half of the bytes. */
function upToLastLine(bytes: Buffer): Buffer {
  const end = bytes.lastIndexOf('\n') + 1;
  return end > bytes.length / 2 ? bytes.subarray(0, end) : bytes;
}

function fromFirstLine(bytes: Buffer): Buffer {
  const start = bytes.indexOf('\n') + 1;
  return start < bytes.length / 2 ? bytes.subarray(start) : bytes;
}
