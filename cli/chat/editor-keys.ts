/* The keys that put text into the editor from elsewhere. */
import { matchesKey } from '@earendil-works/pi-tui';
import { oneLine } from '../tui/text.ts';
import { clipboardImage } from './clipboard.ts';
import { printNote } from './commands/command.ts';
import { editExternally } from './external-editor.ts';
import type { MessageEditor } from './message-editor.ts';
import { writeScratchFile } from './scratch-file.ts';
import type { View } from './view.ts';

const NO_MODES = 'myco has no modes to switch. /permissions says what guards you, and /plan GOAL drafts a plan.';
const TOO_LATE = 'It is too late to take that message back: the agent has it.';
const NO_IMAGE = 'The clipboard has no image that osascript, wl-paste or xclip can read. Its path can be pasted too.';

export class EditorKeys {
  #isAfterCtrlX = false;

  constructor(
    private readonly view: View,
    private readonly editor: MessageEditor,
    /** Takes the screen down while `work` has the terminal. */
    private readonly lendTerminal: <T>(work: () => Promise<T>) => Promise<T>,
  ) {}

  /** Acts on a key, or else gives it to the editor. */
  handle(key: string): void {
    const action = this.#actionFor(key);
    this.#isAfterCtrlX = matchesKey(key, 'ctrl+x');
    if (action) this.view.runInBackground(action().finally(() => this.view.display.refresh()));
    else this.editor.handleInput(key);
  }

  #actionFor(key: string): (() => Promise<void>) | undefined {
    if (matchesKey(key, 'ctrl+r')) return () => this.#searchHistory();
    if (matchesKey(key, 'ctrl+g') || (this.#isAfterCtrlX && matchesKey(key, 'ctrl+e')))
      return () => this.#editOutside();
    if (matchesKey(key, 'ctrl+v')) return () => this.#pasteImage();
    if (matchesKey(key, 'shift+tab')) return async () => printNote(this.view, NO_MODES);
    const { isAtWork, steering } = this.view.latest.agent;
    if (!matchesKey(key, 'up') || !isAtWork || this.editor.getText()) return undefined;
    if (steering.some(({ read }) => !read)) return () => this.#withdraw();
    // The agent has read the message. Up is about to recall it from history, which would look as if it had been withdrawn.
    if (steering.length > 0 && steering.at(-1)?.text === this.editor.earlier.at(-1)) printNote(this.view, TOO_LATE);
    return undefined;
  }

  async #searchHistory(): Promise<void> {
    const choices = [...new Set(this.editor.earlier.toReversed())].map((value) => ({ value, label: oneLine(value) }));
    const chosen = await this.view.display.choose('Search history:', choices);
    if (chosen !== undefined) this.editor.setText(chosen);
  }

  async #editOutside(): Promise<void> {
    this.editor.setText(await this.lendTerminal(() => editExternally(this.editor.message)));
  }

  async #pasteImage(): Promise<void> {
    const image = await clipboardImage();
    if (!image) return printNote(this.view, NO_IMAGE);
    const space = /\S$/.test(this.editor.getText()) ? ' ' : '';
    this.editor.insertTextAtCursor(`${space}@"${writeScratchFile('clipboard', 'png', image)}" `);
  }

  async #withdraw(): Promise<void> {
    const { view, editor } = this;
    const words = await view.session.control.withdraw({ agent: view.focus });
    if (words === null) return printNote(this.view, TOO_LATE);
    editor.setText([words, editor.message].filter(Boolean).join('\n'));
  }
}
