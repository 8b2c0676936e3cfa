import { decodeKittyPrintable, matchesKey, SelectList } from '@earendil-works/pi-tui';
import { truncate, LIST_THEME, paint } from './style.ts';
import type { Choice } from './view.ts';

const MAX_VISIBLE_ROWS = 10;
/** The Down key. Ctrl-R in a picker acts as this key, since in a shell's history search it goes to the next match. */
const DOWN = '\x1b[B';

/** A widget that replaces the editor, and receives the keys, until it closes. */
export interface Pane {
  render(width: number, rows: number): string[];
  onKey(key: string): void;
}

export function isEscape(key: string): boolean {
  return matchesKey(key, 'escape') || matchesKey(key, 'ctrl+c');
}

/** A list to choose from, filtered by what the user types. */
export class Picker implements Pane {
  #filter = '';
  #list: SelectList;

  constructor(
    private readonly title: string,
    private readonly choices: Choice[],
    private readonly onDone: (value: string | undefined) => void,
  ) {
    this.#list = this.#filteredList();
  }

  render(width: number): string[] {
    const hint = paint('dim', '  ↑↓ · type to search · Enter chooses · Esc closes');
    const heading = truncate(`${paint('bold', this.title)} ${this.#filter}`, width);
    return [heading, ...this.#list.render(width), truncate(hint, width - 1)];
  }

  onKey(key: string): void {
    if (isEscape(key)) return this.onDone(undefined);
    if (matchesKey(key, 'enter')) return this.onDone(this.#list.getSelectedItem()?.value);
    if (matchesKey(key, 'ctrl+r')) return this.#list.handleInput(DOWN);
    const typed = decodeKittyPrintable(key) ?? (/^\P{C}+$/u.test(key) ? key : undefined);
    if (typed === undefined && !matchesKey(key, 'backspace')) return this.#list.handleInput(key);
    this.#filter = typed === undefined ? this.#filter.slice(0, -1) : this.#filter + typed;
    this.#list = this.#filteredList();
  }

  #filteredList(): SelectList {
    const wanted = this.#filter.toLowerCase();
    const found = this.choices.filter(({ label, description }) =>
      `${label} ${description ?? ''}`.toLowerCase().includes(wanted),
    );
    const theme = { ...LIST_THEME, noMatch: () => paint('dim', '  Nothing matches.') };
    return new SelectList(found, MAX_VISIBLE_ROWS, theme, { minPrimaryColumnWidth: 12, maxPrimaryColumnWidth: 46 });
  }
}
