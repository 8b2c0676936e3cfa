import { setTimeout as sleep } from 'node:timers/promises';
import { findSession, MycoError, type Usage } from '../../src/index.ts';
import { fallBackTo, isBug, type ChatOptions, type ChatInputSources, type ViewUpdate } from '../../src/internal.ts';
import { usageError } from '../output.ts';
import { oneLine } from '../tui/text.ts';
import { hintForStoppedChat } from '../wording.ts';
import { StartUpWarnings } from './start-up-warnings.ts';
import { TranscriptFeed } from './transcript-feed.ts';
import { Scrollback, type ChatPassage } from './scrollback.ts';
import { errorLines } from './session-events.ts';
import { usageSince } from './status-lines.ts';
import { truncate, paint } from './style.ts';
import { openChat, type SessionConnection } from './session-connection.ts';

const POLL_MS = { busy: 50, idle: 300 };
/** Makes a query return an agent's current state, without any records. */
export const NO_RECORDS = { after: Number.MAX_SAFE_INTEGER, newsAfter: Number.MAX_SAFE_INTEGER };

export interface Choice {
  value: string;
  label: string;
  description?: string;
}

/** What a `View` needs from a terminal. `RichDisplay` and `PlainDisplay` implement this. */
export interface Display {
  readonly width: number;
  readonly rows: number;
  readonly isBehind: boolean;
  readonly showsRunningOutput: boolean;
  print(lines: string[]): void;
  refresh(): void;
  /** Asks the user to pick from `choices`. Resolves with the chosen value, or with undefined if nothing is chosen. */
  choose(title: string, choices: Choice[]): Promise<string | undefined>;
  showTree(): Promise<void>;
  /** Writes an escape sequence of myco's own. A dumb terminal lacks this. */
  sendSequence?(sequence: string): void;
}

/** Polls a session, and shows one of its agents (the `focus`) on a display. */
export class View {
  display!: Display;
  /** The latest state of the session and of the agent in view. */
  latest!: ViewUpdate;
  /** The `seq` up to which session-wide events, such as notices and task results, have been shown. */
  eventsShownUpTo = 0;
  /** Set while the user's `!command` runs, their attachments are fetched, or their plan is drafted. */
  localAction: { label: string; stop: AbortController } | undefined;
  isLeaving = false;
  /** Called with each record that is shown. */
  onRecord: ((record: ViewUpdate['records'][number]) => void) | undefined;
  #feeds = new Map<string, TranscriptFeed>();
  /** When each agent's latest turn began, and its usage at that moment. */
  #turns = new Map<string, { since: number; usage: Usage }>();
  /** Set when a chat's session has stopped, as in a provider outage. The next call of `control()` resumes the session. */
  #isStopped = false;
  readonly #scrollback = new Scrollback();
  readonly #startUpWarnings = new StartUpWarnings();
  #pollDelay = new AbortController();

  constructor(
    public session: SessionConnection,
    readonly sources: ChatInputSources,
    /** Options for the chats that `/new`, `/resume` and `/fork` open. */
    readonly options: ChatOptions,
    public focus = '/',
  ) {}

  get feed(): TranscriptFeed {
    const feed = this.#feeds.get(this.focus) ?? new TranscriptFeed();
    this.#feeds.set(this.focus, feed);
    return feed;
  }

  /** The time and usage of the current or last turn of the agent in view. */
  get turn(): { seconds: number; usage: Usage } {
    const { path, subtreeUsage, seconds } = this.latest.agent;
    const turn = this.#turns.get(path);
    return turn
      ? { seconds: (Date.now() - turn.since) / 1000, usage: usageSince(subtreeUsage, turn.usage) }
      : { seconds, usage: subtreeUsage };
  }

  /** Loads the first state. Call this before taking over the terminal, since it throws if there is no such agent. */
  async prepare(): Promise<void> {
    this.latest = await this.session.control.glance({ agent: this.focus, ...NO_RECORDS });
    this.focus = this.latest.agent.path;
    this.#startUpWarnings.openedAt = this.latest.seq;
    this.#turns.clear();
    if (this.latest.isChat && this.focus === '/') this.#recordTurnStart();
  }

  /** Polls and prints until the user leaves, or a session that is not a chat ends. */
  async follow(): Promise<void> {
    while (!this.isLeaving) {
      const { session } = this;
      try {
        if (!this.#isStopped && !this.display.isBehind) await this.#poll();
      } catch (error) {
        if (isBug(error)) throw error;
        if (session !== this.session || this.#isStopped) continue;
        if (session.kind !== 'chat')
          return error instanceof MycoError && error.code === 'SessionNotFound' ? undefined : Promise.reject(error);
        await this.#handleSessionStop();
      }
      const isBusy = this.latest.agent.isAtWork || this.latest.othersAtWork > 0 || this.localAction;
      const delayMs = isBusy ? POLL_MS.busy : POLL_MS.idle;
      await sleep(delayMs, undefined, { signal: this.#pollDelay.signal }).catch(fallBackTo(undefined));
      this.#pollDelay = new AbortController();
    }
  }

  pollNow(): void {
    this.#pollDelay.abort();
  }

  leave(): void {
    this.isLeaving = true;
    this.localAction?.stop.abort();
    this.pollNow();
  }

  async control(): Promise<SessionConnection['control']> {
    if (this.#isStopped) {
      // The rollout has any `/model` or `/effort` choice, which the original command-line flags must not override.
      this.session = await openChat({ ...this.options, model: undefined, effort: undefined, session: this.session.id });
      this.#isStopped = false;
    }
    return this.session.control;
  }

  /** Records the start of a turn now, because a short turn may be over before the next poll. */
  beginTurn(): void {
    if (!this.latest.agent.isAtWork) this.#recordTurnStart();
  }

  async stepInto(name: string): Promise<void> {
    const latest = await (await this.control()).glance({ agent: name, ...NO_RECORDS });
    const { path, role, state } = latest.agent;
    if (path === this.focus) return;
    [this.focus, this.latest] = [path, latest];
    this.#printDivider(path === '/' ? 'Back at the root' : `${path} · ${oneLine(role)} · ${state}`);
  }

  /** Switches to another chat, or with no id to a new one. If the other chat cannot be opened, the current one stays. */
  async switchTo(session: string | undefined): Promise<void> {
    const followsClear = session === undefined;
    const { model, effort } = followsClear ? this.latest.terms : {};
    const [old, next] = [this.session, await openChat({ ...this.options, model, effort, session, followsClear })];
    this.session = next;
    this.focus = '/';
    this.#feeds = new Map();
    this.eventsShownUpTo = 0;
    // Suspend polling until the switch is complete.
    this.#isStopped = true;
    await this.prepare();
    const { status } = (await old.leave(followsClear ? 'clear' : undefined)) ?? {};
    if (status === 'cancelled')
      this.print(paint('dim', `Work was still under way. \`/resume ${old.id}\` goes on with it.`));
    this.#printDivider([`Session ${next.id}`, oneLine(this.latest.meta.title)].filter(Boolean).join(' · '));
    this.#isStopped = false;
  }

  /** Opens the chat again, with the config and the MCP servers as they are now. */
  async reload(): Promise<void> {
    const { session, options, latest } = this;
    this.#isStopped = true;
    await session.leave();
    // Leaving deletes a chat that has no message yet. In that case a new chat takes its place.
    const isKept = await findSession({ ...options, session: session.id }).then(Boolean, fallBackTo(false));
    const { model, effort } = isKept ? {} : latest.terms;
    const id = isKept ? session.id : undefined;
    this.session = await openChat({ ...options, model, effort, session: id, renewTools: true });
    if (!isKept) {
      this.#feeds = new Map();
      this.eventsShownUpTo = 0;
    }
    this.focus = '/';
    await this.prepare();
    this.#isStopped = false;
  }

  /** Shows a spinner during `work`, which Esc stops. */
  async runLocally<T>(label: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.localAction) throw usageError('Your last command is still running.', 'Esc stops it.');
    const stop = new AbortController();
    this.localAction = { label, stop };
    this.pollNow();
    return work(stop.signal).finally(() => (this.localAction = undefined));
  }

  print(...lines: string[]): void {
    this.show({ draw: () => lines });
  }

  show(passage: ChatPassage): void {
    const lines = this.#scrollback.add(passage, this.display.width);
    if (lines.length > 0) this.display.print(lines);
  }

  /** Whether output, diffs and thinking are shown in full. */
  get isOpen(): boolean {
    return this.#scrollback.isOpen;
  }

  /** Opens or folds output, diffs and thinking from now on, and redraws the last turn and the last `rows` of the transcript. */
  setOpen(isOpen: boolean, rows = this.display.rows): void {
    const { width } = this.display;
    const lines = this.#scrollback.redraw(isOpen, width, rows);
    const words = `${isOpen ? 'Opened' : 'Folded'}: output, diffs and thinking`;
    this.display.print(['', paint('cyan', truncate(`── ${words} ──`, width)), ...lines]);
  }

  /** Lets an action that a key started run in the background, and prints its error if it fails. */
  runInBackground(action: Promise<unknown>): void {
    action.then(
      () => this.pollNow(),
      (error: unknown) => this.printError(error),
    );
  }

  printError(error: unknown): void {
    this.print(...errorLines(MycoError.from(error), this.display.width));
  }

  #printDivider(words: string): void {
    this.print(paint('cyan', truncate(`── ${words} ──`, this.display.width)));
  }

  #recordTurnStart(): void {
    const { path, subtreeUsage } = this.latest.agent;
    this.#turns.set(path, { since: Date.now(), usage: subtreeUsage });
  }

  async #poll(): Promise<void> {
    const { session, feed, eventsShownUpTo: newsAfter } = this;
    // The user's `!command` runs as the root, whichever agent is in view.
    const watched = this.localAction ? '/' : this.focus;
    const outputOf = this.display.showsRunningOutput ? watched : undefined;
    const latest = await session.control.glance({ agent: this.focus, after: feed.after, newsAfter, outputOf });
    if (session !== this.session || feed !== this.feed) return;
    if (latest.agent.isAtWork) this.beginTurn();
    [this.latest, this.eventsShownUpTo] = [latest, latest.seq];
    const records = this.#startUpWarnings.thin(latest.records);
    for (const passage of feed.take({ ...latest, records })) this.show(passage);
    for (const record of latest.records) this.onRecord?.(record);
    this.display.refresh();
  }

  async #handleSessionStop(): Promise<void> {
    this.#isStopped = true;
    const { error } = (await this.session.leave()) ?? {};
    const { agent } = this.latest;
    this.latest = {
      ...this.latest,
      agent: { ...agent, isAtWork: false },
      others: [],
      othersAtWork: 0,
      approvals: [],
      running: [],
    };
    if (error) this.print(...errorLines({ ...error, hint: hintForStoppedChat(error) }, this.display.width));
  }
}
