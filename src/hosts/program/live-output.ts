import { appendFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { readable, WholeCharacters } from './output.ts';

/** At this size the file is emptied and starts again, which `tail -f` handles. */
const LARGEST_BYTES = 8 * 1024 * 1024;

/** A file in which a person can watch the output of a command while it runs. */
export class LiveOutput {
  readonly #whole = new WholeCharacters();
  #bytes = 0;
  #isOpen = true;

  constructor(private readonly file: string) {
    this.#write(() => {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      writeFileSync(file, '', { mode: 0o600 });
    });
  }

  add(chunk: Buffer): void {
    const isFull = this.#bytes > LARGEST_BYTES;
    this.#bytes = (isFull ? 0 : this.#bytes) + chunk.length;
    this.#write(() => (isFull ? writeFileSync : appendFileSync)(this.file, readable(this.#whole.next(chunk))));
  }

  remove(): void {
    this.#write(() => rmSync(this.file, { force: true }));
    this.#isOpen = false;
  }

  /** Runs `change` if the file is open. File errors are ignored, so that a full disk does not stop the watched command. */
  #write(change: () => void): void {
    if (this.#isOpen) orElse(undefined, change);
  }
}
