import { write } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isKeyRelease, ProcessTerminal } from '@earendil-works/pi-tui';
import { fallBackTo, isBug, isNotBug } from '../../src/internal.ts';

const FRAME_MS = 16;
const RETRY_MS = 10;
const BACKLOG_LINES = 2000;

const [BEGIN_FRAME, END_FRAME] = ['\x1b[?2026h', '\x1b[?2026l'];
const [NO_WRAP, WRAP] = ['\x1b[?7l', '\x1b[?7h'];
/** After a space, because tmux copies the screen into the scrollback when all of it is erased at once. */
const ERASE_BELOW = '\r \x1b[J\r';

/** Every escape sequence and control character, but for colours. */
const NOT_A_COLOUR = /\p{Cc}(?:(\[[\d;]*m)|[\]_][^\p{Cc}]*\p{Cc})?/gu;

/**
 * Lines that scroll into the terminal's own history, above a few that are redrawn. The cursor rests at the top of those, so they
 * can be erased however the terminal has rewrapped them. Writes never block, so a slow terminal holds up nothing but itself.
 */
export class Screen {
  readonly terminal = new ProcessTerminal();
  #unprinted: string[] = [];
  /** Undefined when it is not known what is there. */
  #shown: string | undefined;
  #isOpen = false;
  #isDue = false;
  #drawing: Promise<void> | undefined;

  constructor(
    private readonly live: (width: number, rows: number) => string[],
    private readonly onKey: (key: string) => void,
  ) {
    process.once('exit', () => this.#restore());
  }

  get width(): number {
    return this.terminal.columns;
  }

  /** Whether the terminal has yet to take what it has been given. */
  get isBehind(): boolean {
    return this.#unprinted.length > BACKLOG_LINES;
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

  refresh(): void {
    this.#isDue = true;
    if (this.#isOpen) this.#drawing ??= this.#drawWhileDue();
  }

  async close(): Promise<void> {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    await this.#drawing;
    await send(this.#frame([]));
    await this.terminal.drainInput().catch(fallBackTo(undefined, isNotBug));
    this.#restore();
  }

  #restore(): void {
    try {
      this.terminal.showCursor();
      this.terminal.stop();
    } catch (error) {
      // The terminal has gone, and with it all that there was to restore.
      if (isBug(error)) throw error;
    }
  }

  async #drawWhileDue(): Promise<void> {
    do {
      await sleep(FRAME_MS);
      this.#isDue = false;
      const { columns, rows } = this.terminal;
      await send(this.#frame(this.live(columns, rows - 1).slice(-Math.max(1, rows - 1))));
    } while (this.#isDue && this.#isOpen);
    this.#drawing = undefined;
  }

  #frame(lines: string[]): string {
    const ended = (line: string): string => `\x1b[2K${tame(line)}${line.includes('\x1b') ? '\x1b[0m' : ''}`;
    // Padding would wrap in a window that is made narrower.
    const live = lines.map((line) => ended(line.trimEnd())).join('\r\n');
    if (live === this.#shown && this.#unprinted.length === 0) return '';
    const printed = this.#unprinted.splice(0).map((line) => `${ended(line)}\r\n`);
    const start = this.#shown === undefined ? ERASE_BELOW : '\r';
    this.#shown = live;
    // The last line is short of the edge, so erasing from its end takes nothing of it.
    const rest =
      lines.length > 0 ? `${NO_WRAP}${live}\x1b[J${WRAP}\r${'\x1b[A'.repeat(lines.length - 1)}` : ERASE_BELOW;
    return BEGIN_FRAME + start + printed.join('') + rest + END_FRAME;
  }
}

/** The last line of defence: whatever built the line, nothing in it can do more than colour it. */
function tame(line: string): string {
  return line.replace(NOT_A_COLOUR, (sequence, colour?: string) =>
    colour && sequence.startsWith('\x1b') ? sequence : '',
  );
}

/** On the thread pool, since Node writes to a terminal synchronously. */
async function send(frame: string): Promise<void> {
  for (let bytes = Buffer.from(frame); bytes.length > 0;) {
    const written = await new Promise<number>((resolve) =>
      write(1, bytes, (error, count) => resolve(!error ? count : error.code === 'EAGAIN' ? 0 : Infinity)),
    );
    if (written === 0) await sleep(RETRY_MS);
    bytes = bytes.subarray(Math.min(written, bytes.length));
  }
}
