import { write } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isKeyRelease, ProcessTerminal } from '@earendil-works/pi-tui';
import { fallBackTo, isBug, isNotBug } from '../../src/internal.ts';
import { NO_WRAP, WRAP } from '../tui/text.ts';

const FRAME_MS = 16;
const RETRY_MS = 10;
const MAX_BACKLOG_LINES = 2000;

const [BEGIN_FRAME, END_FRAME] = ['\x1b[?2026h', '\x1b[?2026l'];
/** Erases from the cursor down. Writes a space first, because tmux copies a wholly erased screen into the scrollback. */
const ERASE_BELOW = '\r \x1b[J\r';

/** Matches every escape sequence, and control character but a tab. The group captures a colour code, which is to be kept. */
const NOT_A_COLOUR = /(?!\t)\p{Cc}(?:(\[[\d;]*m)|[\]_][^\p{Cc}]*\p{Cc})?/gu;

/**
 * Prints lines into the terminal's scrollback, above a few "live" lines that are redrawn. The cursor rests on the first live line,
 * so the live lines can be erased however the terminal has rewrapped them. Writes never block, so a slow terminal delays no agent.
 */
export abstract class Screen {
  protected readonly terminal = new ProcessTerminal();
  #unprinted: string[] = [];
  /** The live lines that are on the screen. Undefined when unknown, as after a resize. */
  #shown: string | undefined;
  #unsent = '';
  #isOpen = false;
  #needsRedraw = false;
  #drawing: Promise<void> | undefined;

  constructor() {
    process.once('exit', () => this.#restore());
  }

  protected abstract liveLines(width: number, rows: number): string[];
  protected abstract onKey(key: string): void;

  get width(): number {
    return this.terminal.columns;
  }

  get rows(): number {
    return this.terminal.rows;
  }

  /** Whether so many lines are waiting to be written that the caller should stop producing more. */
  get isBehind(): boolean {
    return this.#unprinted.length > MAX_BACKLOG_LINES;
  }

  open(): void {
    this.#isOpen = true;
    const onResize = (): void => {
      this.#shown = undefined;
      this.refresh();
    };
    this.terminal.start((key) => !isKeyRelease(key) && this.onKey(key), onResize);
    this.terminal.hideCursor();
    onResize();
  }

  print(lines: string[]): void {
    this.#unprinted = this.#unprinted.concat(lines);
    this.refresh();
  }

  /** Writes an escape sequence of myco's own, between two frames. */
  sendSequence(sequence: string): void {
    this.#unsent += sequence;
    this.refresh();
  }

  refresh(): void {
    this.#needsRedraw = true;
    if (this.#isOpen) this.#drawing ??= this.#drawUntilCurrent();
  }

  async close(): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    await this.#drawing;
    await writeToStdout(this.#frame([]));
    await this.terminal.drainInput().catch(fallBackTo(undefined, isNotBug));
    this.#restore();
  }

  #restore(): void {
    try {
      this.terminal.showCursor();
      this.terminal.stop();
    } catch (error) {
      // The terminal has closed, so there is nothing to restore.
      if (isBug(error)) throw error;
    }
  }

  async #drawUntilCurrent(): Promise<void> {
    do {
      await sleep(FRAME_MS);
      this.#needsRedraw = false;
      const sequences = this.#unsent;
      this.#unsent = '';
      await writeToStdout(sequences);
      const { columns, rows } = this.terminal;
      await writeToStdout(this.#frame(this.liveLines(columns, rows - 1).slice(-Math.max(1, rows - 1))));
    } while (this.#needsRedraw && this.#isOpen);
    this.#drawing = undefined;
  }

  #frame(lines: string[]): string {
    const clearedLine = (line: string): string =>
      `\x1b[2K${stripAllButColours(line)}${line.includes('\x1b') ? '\x1b[0m' : ''}`;
    // Trailing spaces would wrap if the window were made narrower.
    const live = lines.map((line) => clearedLine(line.trimEnd())).join('\r\n');
    if (live === this.#shown && this.#unprinted.length === 0) return '';
    const printed = this.#unprinted.splice(0).map((line) => `${clearedLine(line)}\r\n`);
    // A printed line may be left to the terminal to wrap, and then takes up rows that `clearedLine` does not clear.
    const start = this.#shown === undefined || printed.length > 0 ? ERASE_BELOW : '\r';
    this.#shown = live;
    // The last line never reaches the right edge, so erasing from its end removes none of its text.
    const rest =
      lines.length > 0 ? `${NO_WRAP}${live}\x1b[J${WRAP}\r${'\x1b[A'.repeat(lines.length - 1)}` : ERASE_BELOW;
    return BEGIN_FRAME + start + printed.join('') + rest + END_FRAME;
  }
}

/** A final guard against text from a model or a tool: removes every escape sequence except colours. */
function stripAllButColours(line: string): string {
  return line.replace(NOT_A_COLOUR, (sequence, colour?: string) =>
    colour && sequence.startsWith('\x1b') ? sequence : '',
  );
}

/** Writes a frame to stdout with `fs.write`, which runs on the thread pool, because `process.stdout.write` blocks on a terminal. */
async function writeToStdout(frame: string): Promise<void> {
  for (let bytes = Buffer.from(frame); bytes.length > 0;) {
    const written = await new Promise<number>((resolve) =>
      write(1, bytes, (error, count) => resolve(!error ? count : error.code === 'EAGAIN' ? 0 : Infinity)),
    );
    if (written === 0) await sleep(RETRY_MS);
    bytes = bytes.subarray(Math.min(written, bytes.length));
  }
}
