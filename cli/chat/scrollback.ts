import type { Layout } from './folding.ts';

const MOST_PASSAGES = 300;

/** Something in the transcript, which can be drawn again at another width, open or folded. */
export interface ChatPassage {
  draw(layout: Layout): string[];
  /** An event. Consecutive ones of one line each are printed with no blank line between them. */
  isEvent?: boolean;
  /** Set on what the user typed. */
  startsTurn?: boolean;
}

/** Remembers the latest passages. A terminal's scrollback cannot be changed, so to open or fold one is to print it again. */
export class Scrollback {
  isOpen = false;
  readonly #passages: ChatPassage[] = [];
  #lastWasTerse = false;

  /** The lines to print for a new passage. */
  add(passage: ChatPassage, width: number): string[] {
    const lines = this.#spaced(passage, width);
    if (lines.length > 0 && this.#passages.push(passage) > MOST_PASSAGES) this.#passages.shift();
    return lines;
  }

  /**
   * Sets whether passages are open or folded, and returns the lines to print again: the last turn, and at least the passages
   * that fill the last `rows` when folded. Returns no lines if these look the same open and folded.
   */
  redraw(isOpen: boolean, width: number, rows: number): string[] {
    this.isOpen = isOpen;
    let start = this.#passages.findLastIndex(({ startsTurn }) => startsTurn);
    for (let [at, used] = [this.#passages.length - 1, 0]; at >= 0 && used < rows; at--) {
      used += (this.#passages[at]?.draw({ width, isOpen: false }).length ?? 0) + 1;
      start = Math.min(start, at);
    }
    const passages = this.#passages.slice(Math.max(0, start));
    const textOf = (passage: ChatPassage, layout: Layout): string => passage.draw(layout).join('\n');
    const differs = (passage: ChatPassage): boolean =>
      textOf(passage, { width, isOpen: true }) !== textOf(passage, { width, isOpen: false });
    this.#lastWasTerse = false;
    return passages.some(differs) ? passages.flatMap((passage) => this.#spaced(passage, width)) : [];
  }

  #spaced(passage: ChatPassage, width: number): string[] {
    const lines = passage.draw({ width, isOpen: this.isOpen });
    if (lines.length === 0) return [];
    const [isTerse, wasTerse] = [passage.isEvent === true && lines.length === 1, this.#lastWasTerse];
    this.#lastWasTerse = isTerse;
    return isTerse && wasTerse ? lines : ['', ...lines];
  }
}
