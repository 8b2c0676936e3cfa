import { Editor, matchesKey, TUI, visibleWidth, wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { approvalLines } from '../tui/approvals.ts';
import { oneLine } from '../tui/text.ts';
import { completions } from './completion.ts';
import { Picker, type Pane } from './panes.ts';
import { Screen } from './screen.ts';
import { activityLines, approvalNotice, crewLines, footerLines, spinning } from './status.ts';
import { brush, fit, LIST_THEME, paint, safe, verbatim } from './style.ts';
import { stopsOnCtrlC, stopTurn, submit } from './submit.ts';
import { TreePane } from './tree-pane.ts';
import type { Choice, Display, View } from './view.ts';

const SECOND_PRESS_MS = 2000;
const NARROWEST = 10;
const MOST_CREW_LINES = 9;

/** The editor, the status lines and the panes, under the transcript. */
export class RichDisplay implements Display {
  readonly #screen = new Screen(
    (width, rows) => this.#live(width, rows),
    (key) => this.#onKey(key),
  );
  readonly #editor: Editor;
  #pane: Pane | undefined;
  /** What is typed is acted on in order. */
  #submitted: Promise<unknown> = Promise.resolve();
  #leavesUntil = 0;

  constructor(private readonly view: View) {
    // The library's own screen would clear the scrollback on each resize, so it only passes the editor's requests on.
    const tui = Object.assign(new TUI(this.#screen.terminal), { requestRender: () => this.refresh() });
    this.#editor = new Editor(
      tui,
      { borderColor: brush('dim'), selectList: LIST_THEME },
      { paddingX: 2, autocompleteMaxVisible: 8 },
    );
    this.#editor.setAutocompleteProvider(completions(view.composer));
    for (const typed of view.composer.history()) this.#editor.addToHistory(safe(typed));
    this.#editor.onSubmit = (typed) => this.enter(typed);
  }

  get width(): number {
    return this.#screen.width;
  }

  get isBehind(): boolean {
    return this.#screen.isBehind;
  }

  open(): void {
    this.#screen.open();
    process.stdin.once('end', () => this.view.leave()).on('error', () => this.view.leave());
  }

  close(): Promise<void> {
    return this.#screen.close();
  }

  print(lines: string[]): void {
    this.#screen.print(lines);
  }

  refresh(): void {
    this.#screen.refresh();
  }

  /** A message that is refused goes back into the editor. */
  enter(typed: string): void {
    if (!typed) return;
    this.#editor.addToHistory(typed);
    this.view.composer.remember(typed);
    this.#submitted = this.#submitted.then(async () => {
      const isTaken = await submit(this.view, typed);
      if (!isTaken && !typed.startsWith('/') && !this.#editor.getText()) this.#editor.setText(typed);
      this.refresh();
    });
  }

  choose(title: string, choices: Choice[]): Promise<string | undefined> {
    return new Promise((resolve) =>
      this.#show(new Picker(title, choices, (value) => resolve((this.#show(undefined), value)))),
    );
  }

  async showTree(): Promise<void> {
    await this.view.control();
    const pane = new TreePane(this.view, () => this.#show(undefined));
    this.#show(pane);
    void pane.follow();
  }

  #show(pane: Pane | undefined): void {
    this.#pane = pane;
    this.refresh();
  }

  #onKey(key: string): void {
    const { view } = this;
    if (matchesKey(key, 'ctrl+z')) view.attempt(this.#suspend());
    else if (this.#pane) this.#pane.onKey(key);
    else if (matchesKey(key, 'ctrl+t')) view.attempt(this.showTree());
    else if (matchesKey(key, 'ctrl+o')) view.attempt(this.#answer());
    else if (matchesKey(key, 'ctrl+c')) this.#onInterrupt();
    else if (matchesKey(key, 'ctrl+d') && !this.#editor.getText())
      this.#leave(!view.glance.agent.isAtWork && view.glance.othersAtWork === 0);
    else if (!matchesKey(key, 'escape') || this.#editor.isShowingAutocomplete()) this.#editor.handleInput(key);
    else if (!stopTurn(view) && view.focus !== '/') view.attempt(view.stepInto('/'));
    this.refresh();
  }

  #onInterrupt(): void {
    if (stopsOnCtrlC(this.view)) return;
    if (this.#editor.getText()) this.#editor.setText('');
    else this.#leave(this.view.tether.kind === 'run');
  }

  /** Unless the user is known to mean it, or it stops nothing, it takes a second press. */
  #leave(isMeant: boolean): void {
    if (isMeant || this.view.tether.kind === 'visit' || Date.now() < this.#leavesUntil) return this.view.leave();
    this.#leavesUntil = Date.now() + SECOND_PRESS_MS;
  }

  /** The whole call is shown again first, so that what is approved is what was seen last. */
  async #answer(): Promise<void> {
    const { view } = this;
    const [approval, ...others] = view.glance.approvals;
    if (!approval) return;
    const { id, agent, action } = approval;
    if (others.length > 0 || visibleWidth(action) > this.width / 2 || oneLine(action) !== action)
      view.say(
        ...approvalLines(approval, paint)
          .slice(0, -1)
          .flatMap((line) => wrapTextWithAnsi(line, this.width)),
      );
    const choice = await this.choose(`Let ${agent} run ${oneLine(verbatim(action), 200)}?`, [
      { value: 'yes', label: 'Yes' },
      { value: 'no', label: 'No' },
      { value: 'why', label: 'No, with a reason' },
    ]);
    if (choice === 'why') this.#editor.setText(`/deny ${id} ${this.#editor.getExpandedText()}`);
    else if (choice) await view.tether.control.answer({ id, allowed: choice === 'yes' });
  }

  async #suspend(): Promise<void> {
    await this.#screen.close();
    // This returns when the shell lets the process go on.
    process.kill(process.pid, 'SIGTSTP');
    this.#screen.open();
  }

  #live(width: number, rows: number): string[] {
    const { view } = this;
    const { glance, turn, errand, focus } = view;
    const footer =
      Date.now() < this.#leavesUntil
        ? [paint('yellow', ' Press it again to leave.')]
        : footerLines(glance, turn.usage, width);
    const asking = approvalNotice(glance, width);
    const input = this.#pane
      ? [paint('dim', '─'.repeat(width)), ...this.#pane.render(width, rows - 3 - asking.length)]
      : this.#editorLines(width);
    const hint =
      focus !== '/'
        ? 'Esc goes back'
        : glance.isChat
          ? 'Esc stops it'
          : view.tether.kind === 'run' && !view.tether.isOnFleet
            ? 'Ctrl-C stops the run'
            : 'Ctrl-C leaves';
    const activity = errand
      ? [spinning(errand.label, 'Esc stops it', width)]
      : activityLines(glance, turn.seconds, hint, width);
    const fixed = [...asking, ...input, ...(this.#pane ? [] : footer)];
    const crew =
      this.#pane || focus !== '/'
        ? []
        : crewLines(glance, Math.min(MOST_CREW_LINES, Math.floor((rows - fixed.length) / 2)), width);
    const unsettled = view.feed.unsettled(width);
    return [...(unsettled.length > 0 ? ['', ...unsettled] : []), '', ...activity, ...crew, ...fixed];
  }

  /** In another agent than the root, the top edge says who will get what is typed. */
  #editorLines(width: number): string[] {
    const { focus } = this.view;
    const [top = '', first = '', ...lines] = this.#editor.render(Math.max(width, NARROWEST));
    const label = fit(`── to ${focus} `, width);
    return [
      focus === '/' ? top : paint('cyan', label + '─'.repeat(Math.max(0, width - visibleWidth(label)))),
      paint('cyan', '›') + first.slice(1),
      ...lines,
    ];
  }
}
