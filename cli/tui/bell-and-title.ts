import type { WriteStream } from 'node:tty';
import type { SessionEvent, TaskView } from '../../src/index.ts';
import { plural } from '../../src/internal.ts';
import { isInteractive } from './text.ts';

const BELL = '\x07';
const [SAVE_TITLE, RESTORE_TITLE] = ['\x1b[22;0t', '\x1b[23;0t'];
/** How long events are gathered, so that a burst of them causes only one change of title and one bell. */
const GATHER_MS = 200;

type Need = 'question' | 'approval' | 'waiting';

/**
 * Tells a user who is in another window how a run stands. It writes only to a terminal, and a title holds only
 * counts and myco's own words, so nothing from a model or a plan can get into an escape sequence.
 */
export class BellAndTitle {
  /** For each kind of need, the tasks, requests or subjects that still wait. */
  readonly #needs: Record<Need, Set<string>> = { question: new Set(), approval: new Set(), waiting: new Set() };
  #tasks: () => TaskView[] = () => [];
  #isOpen: boolean;
  #isBellDue = false;
  #timer: NodeJS.Timeout | undefined;
  #shown: string | undefined;

  constructor(private readonly terminal: WriteStream) {
    this.#isOpen = isInteractive(terminal);
    // A second Ctrl-C exits at once.
    if (this.#isOpen) process.once('exit', this.close);
  }

  /** Starts showing the title. `approvals` are those that already wait, for which no event will come. */
  show(approvals: { id: string }[], tasks = this.#tasks): void {
    for (const { id } of approvals) this.#needs.approval.add(id);
    this.#tasks = tasks;
    this.#draw();
  }

  onEvent(event: SessionEvent): void {
    const { question, approval, waiting } = this.#needs;
    const open = (need: Set<string>, key: string): void => {
      this.#isBellDue ||= !need.has(key);
      need.add(key);
    };
    if (event.type === 'task.asked') open(question, event.task);
    else if (event.type === 'mail' && event.from === 'user') question.delete(event.to);
    else if (event.type === 'approval.requested' && event.waits) open(approval, event.id);
    else if (event.type === 'approval.decided') approval.delete(event.id);
    else if (event.type === 'outage.began') open(waiting, event.subject);
    else if (event.type === 'outage.ended') waiting.delete(event.subject);
    else if (event.type === 'task.ended') {
      question.delete(event.task);
      this.#isBellDue ||= event.status === 'failed' && event.error?.code !== 'NeedsAnswer';
    } else return;
    if (this.#isOpen) this.#timer ??= setTimeout(() => this.#draw(), GATHER_MS).unref();
  }

  ring(): void {
    this.#isBellDue = true;
    this.#draw();
  }

  /** Restores the terminal's earlier title. The title is emptied first, for terminals that cannot restore one. */
  readonly close = (): void => {
    const title = this.#shown === undefined ? '' : setTitle('') + RESTORE_TITLE;
    this.#write(title);
    this.#isOpen = false;
    clearTimeout(this.#timer);
    process.off('exit', this.close);
  };

  #draw(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (!this.#isOpen) return;
    const title = this.#title();
    this.#write((this.#shown === undefined ? SAVE_TITLE : '') + (title === this.#shown ? '' : setTitle(title)));
    this.#shown = title;
  }

  /** Writes `sequences`, and any bell that is due. */
  #write(sequences: string): void {
    const output = sequences + (this.#isBellDue ? BELL : '');
    this.#isBellDue = false;
    if (output && this.#isOpen && this.terminal.writable) this.terminal.write(output);
  }

  /** Such as "(!) myco 3/8, 1 failed, 1 question". The mark comes first, since a tab shows only the start. */
  #title(): string {
    const { question, approval, waiting } = this.#needs;
    const tasks = this.#tasks().filter(({ selected }) => selected);
    const [done, failed = 0] = ['done', 'failed'].map(
      (wanted) => tasks.filter(({ status }) => status === wanted).length,
    );
    const counted = ({ size }: Set<string>, noun: string): string | false => size > 0 && plural(size, noun);
    const needs = [failed > 0 && `${failed} failed`, counted(question, 'question'), counted(approval, 'approval')];
    const parts = [tasks.length > 0 ? `myco ${done}/${tasks.length}` : 'myco', ...needs, waiting.size > 0 && 'waiting'];
    return (needs.some(Boolean) ? '(!) ' : '') + parts.filter(Boolean).join(', ');
  }
}

/** Ends with ST and not BEL, which some terminals would count as a bell. */
function setTitle(title: string): string {
  return `\x1b]2;${title}\x1b\\`;
}
