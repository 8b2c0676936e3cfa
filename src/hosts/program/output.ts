import { stripVTControlCharacters } from 'node:util';
import { characterStart, finishedLength } from '../../core/cuts.ts';
import { expectedMessage } from '../../core/errors.ts';
import { SpillFolder } from './spill-folder.ts';

/** The most of one command's output that is saved. */
const FILE_MB = 64;
const FILE_BYTES = FILE_MB * 1024 * 1024;
/** About a screenful. */
const TAIL_BYTES = 8000;

/** Collects a command's output in bounded memory: the head and the tail in memory, and all of it in a file. */
export class BoundedOutput {
  #head = Buffer.alloc(0);
  #tail = Buffer.alloc(0);
  #total = 0;
  #file: string | undefined;
  #spillFailure: string | undefined;
  #finished = false;

  constructor(
    private readonly budget: number,
    private readonly spillFolder: string,
  ) {}

  add(chunk: Buffer): void {
    if (this.#finished) return;
    const before = this.#total;
    this.#total += chunk.length;
    if (this.#total > this.budget && before < FILE_BYTES) {
      const kept = chunk.subarray(0, characterStart(chunk, FILE_BYTES - before));
      this.#spill(before > this.budget ? kept : Buffer.concat([this.#head, kept]));
    }
    if (before < this.budget) this.#head = Buffer.concat([this.#head, chunk]).subarray(0, this.budget);
    this.#tail = Buffer.concat([this.#tail, chunk]).subarray(-this.budget);
  }

  /** The end of the output so far. */
  get tail(): string {
    const bytes = this.#tail.subarray(characterStart(this.#tail, this.#tail.length - TAIL_BYTES));
    const whole = bytes.subarray(0, finishedLength(bytes));
    return readable(bytes.length < this.#total ? fromFirstLine(whole) : whole);
  }

  /** Returns the output, cut to the budget. Anything that a background process prints later is dropped. */
  finish(): string {
    this.#finished = true;
    if (this.#total <= this.budget) return readable(this.#head);

    const half = Math.floor(this.budget / 2);
    const head = upToLastLine(this.#head.subarray(0, characterStart(this.#head, half)));
    const tail = fromFirstLine(this.#tail.subarray(characterStart(this.#tail, this.#tail.length - half)));
    const omitted = this.#total - head.length - tail.length;
    const notice = `[Output truncated: ${omitted} of ${this.#total} bytes are omitted here. ${this.#whereTheRestIs()}]`;
    return `${readable(head).replace(/\n?$/, '\n')}${notice}\n${readable(tail)}`;
  }

  #whereTheRestIs(): string {
    if (this.#spillFailure) return `They could not be saved: ${this.#spillFailure}`;
    if (!this.#file || !this.#folder.has(this.#file)) return 'They were saved, but have been removed to make room.';
    return `${this.#total > FILE_BYTES ? `The first ${FILE_MB} MB are` : 'The whole output is'} in ${this.#file} `;
  }

  get #folder(): SpillFolder {
    return SpillFolder.at(this.spillFolder);
  }

  #spill(bytes: Buffer): void {
    try {
      if (!this.#spillFailure) this.#file ??= this.#folder.add();
      if (this.#file && this.#folder.has(this.#file)) this.#folder.append(this.#file, bytes);
    } catch (error) {
      this.#spillFailure = expectedMessage(error);
      // The disk may be full, and the session needs the room more than it needs part of this output.
      if (this.#file) this.#folder.remove(this.#file);
    }
  }
}

/** Regroups a stream's chunks so that none ends inside a UTF-8 sequence, and each can be decoded by itself. */
export class WholeCharacters {
  #unfinished: Buffer = Buffer.alloc(0);

  next(chunk: Buffer): Buffer {
    const bytes = this.#unfinished.length > 0 ? Buffer.concat([this.#unfinished, chunk]) : chunk;
    const length = finishedLength(bytes);
    this.#unfinished = bytes.subarray(length);
    return bytes.subarray(0, length);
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

/** Drops a first line that was cut, or else a first word, unless that would lose more than half of the bytes. */
export function fromFirstLine(bytes: Buffer): Buffer {
  const starts = ['\n', ' '].map((separator) => bytes.indexOf(separator) + 1);
  return bytes.subarray(starts.find((start) => start > 0 && start < bytes.length / 2));
}
