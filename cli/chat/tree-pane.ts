import { setTimeout as sleep } from 'node:timers/promises';
import { matchesKey, type KeyId } from '@earendil-works/pi-tui';
import type { AgentView } from '../../src/index.ts';
import { isExpected } from '../../src/internal.ts';
import { columns } from '../tui/columns.ts';
import { cost, tokens } from '../tui/figures.ts';
import { oneLine } from '../tui/text.ts';
import { noteOn, STATE_STYLES, tally } from '../tui/tree-table.ts';
import { cancel } from './commands.ts';
import { isEscape, type Pane } from './panes.ts';
import { fit, paint } from './style.ts';
import type { View } from './view.ts';

const REFRESH_MS = 400;
const MOST_VISIBLE = 20;
const WIDE = 110;
const KEYS = '↑↓ · Enter steps in · i interrupts · p pauses · x cancels · Esc closes';

interface Row {
  /** With the lines of the tree before it. */
  name: string;
  agent: AgentView;
}

/** The live tree. Only the rows in sight are laid out, so its size does not matter. */
export class TreePane implements Pane {
  #rows: Row[] = [];
  #selected: string;
  /** The agent that one more `x` cancels. */
  #doomed: string | undefined;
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
        this.#rows = rowsOf((await this.view.tether.control.tree()).agents);
        this.view.display.refresh();
      }
    } catch (error) {
      if (!isExpected(error)) throw error;
      // The session has ended, which the view reports.
      if (this.#isOpen) this.#close();
    }
  }

  render(width: number, rows: number): string[] {
    const visible = Math.max(1, Math.min(MOST_VISIBLE, rows - 2));
    const first = Math.max(0, Math.min(this.#index - Math.floor(visible / 2), this.#rows.length - visible));
    const cells = this.#rows.slice(first, first + visible).map(({ name, agent }) => {
      const isSelected = agent.path === this.#selected;
      return [
        isSelected ? paint('cyan', `→ ${name}`) : `  ${name}`,
        paint(STATE_STYLES[agent.state] ?? 'cyan', agent.state),
        ...[tokens(agent.usage), cost(agent.usage)].map((figure) => paint('dim', figure)),
        ...(width >= WIDE
          ? [agent.role, agent.model ?? '', agent.host].map((words) => paint('dim', oneLine(words, 30)))
          : []),
        oneLine(noteOn(agent)),
      ];
    });
    const hint = this.#doomed
      ? paint('yellow', `x again cancels ${this.#doomed} and all below it`)
      : paint('dim', KEYS);
    const lines = [paint('bold', tally(this.#rows.map(({ agent }) => agent))), ...columns(cells, [2, 3]), `  ${hint}`];
    return this.#rows.length > 0 ? lines.map((line) => fit(line, width - 1)) : [];
  }

  onKey(key: string): void {
    const is = (...names: KeyId[]): boolean => names.some((name) => matchesKey(key, name));
    const steps: [KeyId[], number][] = [
      [['up', 'k'], -1],
      [['down', 'j'], 1],
      [['pageUp'], -MOST_VISIBLE],
      [['pageDown'], MOST_VISIBLE],
      [['home'], -Infinity],
      [['end'], Infinity],
    ];
    const step = steps.find(([names]) => is(...names))?.[1];
    const { view } = this;
    const [agent, wasDoomed] = [this.#selected, this.#doomed === this.#selected];
    this.#doomed = undefined;

    if (step !== undefined)
      this.#selected =
        this.#rows[Math.max(0, Math.min(this.#index + step, this.#rows.length - 1))]?.agent.path ?? agent;
    else if (is('i')) view.attempt(view.tether.control.interrupt({ agent }));
    else if (is('p'))
      view.attempt(view.tether.control.pause({ agent, paused: !this.#rows[this.#index]?.agent.isPaused }));
    else if (is('x') && wasDoomed) view.attempt(cancel(view, agent));
    else if (is('x')) this.#doomed = agent;
    else if (is('enter')) view.attempt(view.stepInto(agent).finally(() => this.#close()));
    else if (isEscape(key) || is('ctrl+t', 'q')) this.#close();
  }

  get #index(): number {
    return Math.max(
      0,
      this.#rows.findIndex(({ agent }) => agent.path === this.#selected),
    );
  }

  #close(): void {
    this.#isOpen = false;
    this.onClose();
  }
}

function rowsOf(agents: AgentView[]): Row[] {
  const children = new Map(agents.map(({ path }) => [path, [] as AgentView[]]));
  for (const agent of agents) children.get(agent.parent ?? '')?.push(agent);
  const below = (agent: AgentView, prefix: string, indent: string): Row[] => [
    { agent, name: prefix + (agent.path.slice(agent.path.lastIndexOf('/') + 1) || '/') },
    ...(children.get(agent.path) ?? []).flatMap((child, index, all) =>
      index === all.length - 1
        ? below(child, `${indent}└─ `, `${indent}   `)
        : below(child, `${indent}├─ `, `${indent}│  `),
    ),
  ];
  return agents[0] ? below(agents[0], '', '') : [];
}
