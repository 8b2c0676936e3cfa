import type { WriteStream } from 'node:tty';

const REDRAW_MS = 100;
const NO_WRAP = '\x1b[?7l';
const WRAP = '\x1b[?7h';
/** Line by line, because tmux copies the screen into the scrollback when all of it is erased at once. */
const ERASE_LINE_ABOVE = '\x1b[A\x1b[2K';

/** Lines at the bottom of a terminal that are redrawn in place, while all else scrolls by above them. */
export class LiveRegion {
  #render: ((rows: number) => string[]) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #shown: string[] = [];

  constructor(private readonly terminal: WriteStream) {}

  /** `render` is given the number of rows that it may fill. */
  show(render: (rows: number) => string[]): void {
    this.#render = render;
    this.#timer = setInterval(() => this.#draw(), REDRAW_MS).unref();
    this.#draw();
  }

  printAbove(text: string): void {
    this.#draw(`${text}\n`);
  }

  clear(): void {
    clearInterval(this.#timer);
    this.#render = undefined;
    this.#draw();
  }

  /** One write a frame, which leaves the terminal as it found it, so there is nothing to restore after a kill. */
  #draw(above = ''): void {
    const rows = Math.max(1, (this.terminal.rows || 24) - 2);
    const lines = this.#render?.(rows).slice(0, rows) ?? [];
    if (!above && lines.join('\n') === this.#shown.join('\n')) return;
    const erase = `\r${ERASE_LINE_ABOVE.repeat(this.#shown.length)}`;
    const board = lines.length > 0 ? `${NO_WRAP}${lines.join('\n')}\n${WRAP}` : '';
    this.terminal.write(erase + above + board);
    this.#shown = lines;
  }
}
