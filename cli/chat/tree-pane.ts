import { setTimeout as sleep } from 'node:timers/promises';
import { matchesKey, type KeyId } from '@earendil-works/pi-tui';
import { isExpected } from '../../src/internal.ts';
import { columns } from '../tui/columns.ts';
import { cost, tokens } from '../tui/format-numbers.ts';
import { oneLine } from '../tui/text.ts';
import { paintState, countByState, treeRows, type TreeRow } from '../tui/tree-table.ts';
import { cancelSubtree } from './commands/agents.ts';
import { isEscape, type Pane } from './panes.ts';
import { truncate, paint } from './style.ts';
import type { View } from './view.ts';

const REFRESH_MS = 400;
const MAX_VISIBLE_ROWS = 20;
const MIN_WIDTH_FOR_DETAILS = 110;
const KEY_HELP = '↑↓ · Enter steps in · i interrupts · p pauses · x cancels · Esc closes';

/** The Ctrl-T pane: the live tree of agents. Only the visible rows are laid out, so a large tree stays fast. */
export class TreePane implements Pane {
  #rows: Required<TreeRow>[] = [];
  #selected: string;
  /** The agent that a second press of `x` will cancel. */
  #pendingCancel: string | undefined;
  #isOpen = true;

  constructor(
    private readonly view: View,
    private readonly onClose: () => void,
  ) {
    this.#selected = view.focus;
  }

  async follow(): Promise<void> {
    try {
      for (; this.#isOpen; await sleep(REFRESH_MS, undefined, { ref: false })) {
        const { agents } = await this.view.session.control.tree();
        this.#rows = treeRows(agents, Infinity).filter((row): row is Required<TreeRow> => row.agent !== undefined);
        this.view.display.refresh();
      }
    } catch (error) {
      if (!isExpected(error)) throw error;
      // The session has ended. `View` tells the user, so only close the pane.
      if (this.#isOpen) this.#close();
    }
  }

  render(width: number, rows: number): string[] {
    const visible = Math.max(1, Math.min(MAX_VISIBLE_ROWS, rows - 2));
    const first = Math.max(0, Math.min(this.#index - Math.floor(visible / 2), this.#rows.length - visible));
    const cells = this.#rows.slice(first, first + visible).map(({ name, agent, note }) => {
      const isSelected = agent.path === this.#selected;
      return [
        isSelected ? paint('cyan', `→ ${name}`) : `  ${name}`,
        paintState(agent, paint),
        ...[tokens(agent.usage), cost(agent.usage)].map((figure) => paint('dim', figure)),
        ...(width >= MIN_WIDTH_FOR_DETAILS
          ? [agent.role, agent.model ?? '', agent.host].map((words) => paint('dim', oneLine(words, 30)))
          : []),
        oneLine(note),
      ];
    });
    const hint = this.#pendingCancel
      ? paint('yellow', `x again cancels ${this.#pendingCancel} and all below it`)
      : paint('dim', KEY_HELP);
    const heading = paint('bold', countByState(this.#rows.map(({ agent }) => agent)));
    const lines = [heading, ...columns(cells, [2, 3]), `  ${hint}`];
    return this.#rows.length > 0 ? lines.map((line) => truncate(line, width - 1)) : [];
  }

  onKey(key: string): void {
    const is = (...names: KeyId[]): boolean => names.some((name) => matchesKey(key, name));
    const steps: [KeyId[], number][] = [
      [['up', 'k'], -1],
      [['down', 'j'], 1],
      [['pageUp'], -MAX_VISIBLE_ROWS],
      [['pageDown'], MAX_VISIBLE_ROWS],
      [['home'], -Infinity],
      [['end'], Infinity],
    ];
    const step = steps.find(([names]) => is(...names))?.[1];
    const { view } = this;
    const [agent, isCancelConfirmed] = [this.#selected, this.#pendingCancel === this.#selected];
    this.#pendingCancel = undefined;

    if (step !== undefined)
      this.#selected =
        this.#rows[Math.max(0, Math.min(this.#index + step, this.#rows.length - 1))]?.agent.path ?? agent;
    else if (is('i')) view.runInBackground(view.session.control.interrupt({ agent }));
    else if (is('p'))
      view.runInBackground(view.session.control.pause({ agent, paused: !this.#rows[this.#index]?.agent.isPaused }));
    else if (is('x') && isCancelConfirmed) view.runInBackground(cancelSubtree(view, agent));
    else if (is('x')) this.#pendingCancel = agent;
    else if (is('enter')) view.runInBackground(view.stepInto(agent).finally(() => this.#close()));
    else if (isEscape(key) || is('ctrl+t', 'q')) this.#close();
  }

  get #index(): number {
    const index = this.#rows.findIndex(({ agent }) => agent.path === this.#selected);
    return Math.max(0, index);
  }

  #close(): void {
    this.#isOpen = false;
    this.onClose();
  }
}
