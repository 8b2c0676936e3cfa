import { createInterface, type Interface } from 'node:readline';
import { printable } from '../tui/text.ts';
import { treeLines } from '../tui/tree-table.ts';
import { footerLines } from './status-lines.ts';
import { paint } from './style.ts';
import { stopsOnCtrlC, submit } from './user-input.ts';
import type { Choice, Display, View } from './view.ts';

const TREE_ROWS = 60;
const MAX_CHOICES = 20;

/** The display for a dumb terminal: reads and prints whole lines, and never redraws. */
export class PlainDisplay implements Display {
  readonly isBehind = false;
  readonly showsRunningOutput = false;
  #readline: Interface | undefined;
  #submitted: Promise<unknown> = Promise.resolve();
  /** Set while `choose` waits for the user to type the number of a choice. */
  #onAnswer: ((line: string) => void) | undefined;
  #lastQuestion: Promise<string | undefined> = Promise.resolve(undefined);
  #isPromptDue = true;
  readonly #announcedApprovals = new Set<string>();
  readonly #onInterrupt = (): void => {
    if (!stopsOnCtrlC(this.view)) this.view.leave();
  };

  constructor(private readonly view: View) {}

  get width(): number {
    return process.stdout.columns || 80;
  }

  get rows(): number {
    return process.stdout.rows || 24;
  }

  open(): void {
    process.on('SIGINT', this.#onInterrupt);
    this.#readline = createInterface({ input: process.stdin, terminal: false })
      .on('line', (line) => (this.#onAnswer ? this.#onAnswer(line) : this.enter(line.trim())))
      .on('close', () => {
        this.#onAnswer?.('');
        void this.#submitted.then(() => this.view.leave());
      });
  }

  async close(): Promise<void> {
    process.off('SIGINT', this.#onInterrupt);
    this.#readline?.close();
  }

  enter(typed: string): void {
    if (typed) this.#submitted = this.#submitted.then(() => submit(this.view, typed));
  }

  print(lines: string[]): void {
    process.stdout.write(`${printable(lines.join('\n'))}\n`);
    this.#isPromptDue = true;
  }

  refresh(): void {
    const { latest, turn } = this.view;
    for (const { id, always } of latest.approvals.filter((approval) => !this.#announcedApprovals.has(approval.id))) {
      this.#announcedApprovals.add(id);
      const forGood = always ? ` /approve ${id} always allows every \`${always}\` in this project.` : '';
      this.print([`Answer with /approve ${id} or /deny ${id} REASON.${forGood}`]);
    }
    if (!this.#isPromptDue || latest.agent.isAtWork || this.#onAnswer) return;
    process.stdout.write(`\n${printable(footerLines(latest, turn.usage, this.width).join('\n'))}\n> `);
    this.#isPromptDue = false;
  }

  choose(title: string, choices: Choice[]): Promise<string | undefined> {
    return (this.#lastQuestion = this.#lastQuestion.then(() => this.#ask(title, choices)));
  }

  async #ask(title: string, choices: Choice[]): Promise<string | undefined> {
    const listed = choices
      .slice(0, MAX_CHOICES)
      .map(({ label, description = '' }, index) => `${index + 1}. ${label}  ${description}`);
    this.print(['', ...listed, `${title} Give its number.`]);
    const answer = await new Promise<string>((resolve) => (this.#onAnswer = resolve));
    this.#onAnswer = undefined;
    return choices[Number(answer) - 1]?.value;
  }

  async showTree(): Promise<void> {
    const tree = await (await this.view.control()).tree();
    const lines = treeLines(tree, { rows: TREE_ROWS, columns: this.width }, paint);
    this.view.print(...lines, '`/tree AGENT` steps into one, and `/tree /` goes back.');
  }
}
