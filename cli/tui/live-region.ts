import type { WriteStream } from 'node:tty';
import { NO_WRAP, WRAP } from './text.ts';

const REDRAW_MS = 100;
/** Lines are erased one at a time, because tmux copies a wholly erased screen into the scrollback. */
const ERASE_LINE_ABOVE = '\x1b[A\x1b[2K';

/** Lines at the bottom of a terminal that are redrawn in place, while all else scrolls by above them. */
export class LiveRegion {
  #render: ((rows: number) => string[]) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #shown: string[] = [];

  constructor(private readonly terminal: WriteStream) {}

  /** Starts showing the lines that `render` returns. `render` is given the number of rows that it may fill. */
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

  /** Prints `above` and redraws the region, in one write that leaves the terminal's modes unchanged, so a kill leaves nothing to restore. */
  #draw(above = ''): void {
    const rows = Math.max(1, (this.terminal.rows || 24) - 2);
    const lines = this.#render?.(rows).slice(0, rows) ?? [];
    if (!above && lines.join('\n') === this.#shown.join('\n')) return;
    const erase = `\r${ERASE_LINE_ABOVE.repeat(this.#shown.length)}`;
    const live = lines.length > 0 ? `${NO_WRAP}${lines.join('\n')}\n${WRAP}` : '';
    this.terminal.write(erase + above + live);
    this.#shown = lines;
  }
}
