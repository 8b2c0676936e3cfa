import { Editor } from '@earendil-works/pi-tui';
import { printable } from '../tui/text.ts';

/** pi-tui turns a tab into spaces, so this stands in for one. The variation selector tells it from a pasted arrow. */
const TAB_MARK = '⇥\ufe0e';
const PASTE_START = '\x1b[200~';
/** How tmux may write a tab within a paste. */
const ENCODED_TAB = '\x1b[105;5u';

/** The editor of a message. Text goes in and out with its tabs, and never with an escape sequence. */
export class MessageEditor extends Editor {
  /** Every message so far, the oldest first. */
  readonly earlier: string[] = [];

  /** The text as it would be sent. */
  get message(): string {
    return withTabs(this.getExpandedText());
  }

  onMessage(listener: (message: string) => void): void {
    this.onSubmit = (text) => listener(withTabs(text));
  }

  /** `ProcessTerminal` passes on each paste whole. */
  override handleInput(data: string): void {
    super.handleInput(data.startsWith(PASTE_START) ? withTabMarks(data.replaceAll(ENCODED_TAB, '\t')) : data);
  }

  override setText(text: string): void {
    super.setText(withTabMarks(printable(withTabs(text))));
  }

  override addToHistory(text: string): void {
    this.earlier.push(text);
    super.addToHistory(withTabMarks(printable(text)));
  }
}

function withTabMarks(text: string): string {
  return text.replaceAll('\t', TAB_MARK);
}

function withTabs(text: string): string {
  return text.replaceAll(TAB_MARK, '\t');
}
