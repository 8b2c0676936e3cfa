import { matchesKey, TUI, visibleWidth } from '@earendil-works/pi-tui';
import { oneLine } from '../tui/text.ts';
import { createAutocomplete } from './autocomplete.ts';
import { wrappedRequestLines } from './approval-lines.ts';
import { EditorKeys } from './editor-keys.ts';
import { MessageEditor } from './message-editor.ts';
import { Picker, type Pane } from './panes.ts';
import { Screen } from './screen.ts';
import { typedCommand } from './slash-commands.ts';
import {
  activityLines,
  approvalNotice,
  otherAgentLines,
  footerLines,
  runningLines,
  spinnerLine,
} from './status-lines.ts';
import { styler, truncate, LIST_THEME, paint, revealControls } from './style.ts';
import { stopsOnCtrlC, stopTurn, submit } from './user-input.ts';
import { TreePane } from './tree-pane.ts';
import type { Choice, Display, View } from './view.ts';

const SECOND_PRESS_MS = 2000;
const MIN_EDITOR_WIDTH = 10;
const MAX_OTHER_AGENT_LINES = 9;
const FOLDED_RUNNING_LINES = 8;

/** The display for a full terminal: an editor, status lines and panes, redrawn below the transcript. */
export class RichDisplay extends Screen implements Display {
  readonly showsRunningOutput = true;
  readonly #editor: MessageEditor;
  readonly #editorKeys: EditorKeys;
  #pane: Pane | undefined;
  /** A question that comes up while a pane is open waits for it to close. */
  readonly #waitingForPane: (() => void)[] = [];
  /** The latest submitted input. Each submission waits for the previous one, so that input is handled in order. */
  #submitted: Promise<unknown> = Promise.resolve();
  #secondPressDeadline = 0;

  constructor(private readonly view: View) {
    super();
    // pi-tui's renderer clears the scrollback on each resize, so its TUI is used only to pass on the editor's redraw requests.
    const tui = Object.assign(new TUI(this.terminal), { requestRender: () => this.refresh() });
    const theme = { borderColor: styler('dim'), selectList: LIST_THEME };
    this.#editor = new MessageEditor(tui, theme, { paddingX: 2, autocompleteMaxVisible: 8 });
    this.#editor.setAutocompleteProvider(createAutocomplete(view));
    for (const typed of view.sources.history()) this.#editor.addToHistory(typed);
    this.#editor.onMessage((typed) => this.enter(typed));
    this.#editorKeys = new EditorKeys(view, this.#editor, (work) => this.#lendTerminal(work));
  }

  override open(): void {
    super.open();
    process.stdin.once('end', () => this.view.leave()).on('error', () => this.view.leave());
  }

  /** Submits a line of input. A message that is refused goes back into the editor. */
  enter(typed: string): void {
    if (!typed) return;
    this.#editor.addToHistory(typed);
    this.view.sources.remember(typed);
    this.#submitted = this.#submitted.then(async () => {
      const isAccepted = await submit(this.view, typed);
      if (!isAccepted && !typedCommand(typed) && !this.#editor.getText()) this.#editor.setText(typed);
      this.refresh();
    });
  }

  async choose(title: string, choices: Choice[]): Promise<string | undefined> {
    while (this.#pane) await new Promise<void>((resolve) => this.#waitingForPane.push(resolve));
    return new Promise((resolve) =>
      this.#setPane(new Picker(title, choices, (value) => resolve((this.#setPane(undefined), value)))),
    );
  }

  async showTree(): Promise<void> {
    await this.view.control();
    const pane = new TreePane(this.view, () => this.#setPane(undefined));
    this.#setPane(pane);
    void pane.follow();
  }

  #setPane(pane: Pane | undefined): void {
    this.#pane = pane;
    for (const wake of this.#waitingForPane.splice(0)) wake();
    this.refresh();
  }

  protected onKey(key: string): void {
    const { view } = this;
    if (matchesKey(key, 'ctrl+z')) view.runInBackground(this.#suspend());
    else if (matchesKey(key, 'ctrl+o') && (this.#pane || view.latest.approvals.length === 0))
      view.setOpen(!view.isOpen);
    else if (this.#pane) this.#pane.onKey(key);
    else if (matchesKey(key, 'ctrl+t')) view.runInBackground(this.showTree());
    else if (matchesKey(key, 'ctrl+o')) view.runInBackground(this.#answerApproval());
    else if (this.#allowsByKey(key)) view.pollNow();
    else if (matchesKey(key, 'ctrl+c')) this.#onInterrupt();
    else if (matchesKey(key, 'ctrl+d') && !this.#editor.getText())
      this.#leave(!view.latest.agent.isAtWork && view.latest.othersAtWork === 0);
    else if (!matchesKey(key, 'escape') || this.#editor.isShowingAutocomplete()) this.#editorKeys.handle(key);
    else if (!stopTurn(view) && view.focus !== '/') view.runInBackground(view.stepInto('/'));
    this.refresh();
  }

  #onInterrupt(): void {
    if (stopsOnCtrlC(this.view)) return;
    if (this.#editor.getText()) this.#editor.setText('');
    else this.#leave(this.view.session.kind === 'run');
  }

  /** Leaves at once if `isConfirmed`, or if attached to another process's session. Otherwise asks for a second key press. */
  #leave(isConfirmed: boolean): void {
    if (isConfirmed || this.view.session.kind === 'attached' || Date.now() < this.#secondPressDeadline)
      return this.view.leave();
    this.#secondPressDeadline = Date.now() + SECOND_PRESS_MS;
  }

  /** Ctrl-Y allows the first waiting request, and Ctrl-A always allows it. If the editor holds text, it gets these keys instead. */
  #allowsByKey(key: string): boolean {
    const { view } = this;
    const [approval] = view.latest.approvals;
    const always = approval?.always !== undefined && matchesKey(key, 'ctrl+a');
    if (!approval || this.#editor.getText() || !(always || matchesKey(key, 'ctrl+y'))) return false;
    view.runInBackground(view.session.control.answer({ id: approval.id, allowed: true, always }));
    return true;
  }

  /** Asks about the first waiting request. A long call is printed again first, so that the user approves what they last saw. */
  async #answerApproval(): Promise<void> {
    const { view } = this;
    const [approval, ...others] = view.latest.approvals;
    if (!approval) return;
    const { id, agent, action, always } = approval;
    if (others.length > 0 || visibleWidth(action) > this.width / 2 || oneLine(action) !== action)
      view.print(...wrappedRequestLines(approval, this.width));
    const choice = await this.choose(`Let ${agent} run ${oneLine(revealControls(action), 200)}?`, [
      { value: 'yes', label: 'Yes' },
      { value: 'no', label: 'No' },
      { value: 'why', label: 'No, with a reason' },
      ...(always ? [{ value: 'always', label: `Yes, and always for \`${always}\` in this project` }] : []),
    ]);
    if (choice === 'why') this.#editor.setText(`/deny ${id} ${this.#editor.message}`);
    else if (choice) await view.session.control.answer({ id, allowed: choice !== 'no', always: choice === 'always' });
  }

  async #suspend(): Promise<void> {
    // `kill` returns only when the shell resumes this process.
    await this.#lendTerminal(async () => process.kill(process.pid, 'SIGTSTP'));
  }

  async #lendTerminal<T>(work: () => Promise<T>): Promise<T> {
    await this.close();
    return work().finally(() => this.view.isLeaving || super.open());
  }

  protected liveLines(width: number, rows: number): string[] {
    const { view } = this;
    const { latest, turn, localAction, focus } = view;
    const footer =
      Date.now() < this.#secondPressDeadline
        ? [paint('yellow', ' Press it again to leave.')]
        : footerLines(latest, turn.usage, width);
    const approvalPrompt = approvalNotice(latest, width);
    const input = this.#pane
      ? [paint('dim', '─'.repeat(width)), ...this.#pane.render(width, rows - 3 - approvalPrompt.length)]
      : this.#editorLines(width);
    const activity = localAction
      ? [spinnerLine(localAction.label, 'Esc stops it', width)]
      : activityLines(latest, turn.seconds, stopKeyHint(view), width);
    const fixed = [...approvalPrompt, ...input, ...(this.#pane ? [] : footer)];
    const room = Math.min(MAX_OTHER_AGENT_LINES, Math.floor((rows - fixed.length) / 2));
    const otherAgents = this.#pane || focus !== '/' ? [] : otherAgentLines(latest, room, width);
    const spare = rows - fixed.length - activity.length - otherAgents.length - 1;
    const running = runningLines(latest, view.isOpen ? spare : Math.min(spare, FOLDED_RUNNING_LINES), width);
    const unsettled = view.feed.unsettled({ width, isOpen: view.isOpen }, rows);
    return [...(unsettled.length > 0 ? ['', ...unsettled] : []), '', ...activity, ...running, ...otherAgents, ...fixed];
  }

  /** Draws the editor. When the agent in view is not the root, the top border names the agent that gets the message. */
  #editorLines(width: number): string[] {
    const { focus } = this.view;
    const [top = '', first = '', ...lines] = this.#editor.render(Math.max(width, MIN_EDITOR_WIDTH));
    const label = truncate(`── to ${focus} `, width);
    return [
      focus === '/' ? top : paint('cyan', label + '─'.repeat(Math.max(0, width - visibleWidth(label)))),
      paint('cyan', '›') + first.slice(1),
      ...lines,
    ];
  }
}

function stopKeyHint({ focus, latest, session }: View): string {
  if (focus !== '/') return 'Esc goes back';
  if (latest.isChat) return 'Esc stops it';
  return session.kind === 'run' && !session.isOnFleet ? 'Ctrl-C stops the run' : 'Ctrl-C leaves';
}
