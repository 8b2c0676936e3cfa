import { setTimeout as sleep } from 'node:timers/promises';
import { MycoError, type Usage } from '../../src/index.ts';
import {
  fallBackTo,
  isBug,
  type ChatOptions,
  type Composer,
  type ControlConnection,
  type ViewUpdate,
} from '../../src/internal.ts';
import { oneLine } from '../tui/text.ts';
import { Feed } from './feed.ts';
import { errorLines } from './news.ts';
import { usageSince } from './status.ts';
import { fit, paint } from './style.ts';
import { openChat, type Tether } from './tether.ts';

const POLL_MS = { busy: 50, idle: 300 };

export interface Choice {
  value: string;
  label: string;
  description?: string;
}

/** What a terminal can do for a view. A dumb one can do little. */
export interface Display {
  readonly width: number;
  readonly isBehind: boolean;
  print(lines: string[]): void;
  refresh(): void;
  /** Resolves with undefined if nothing is chosen. */
  choose(title: string, choices: Choice[]): Promise<string | undefined>;
  showTree(): Promise<void>;
}

/** One agent of one session, kept up to date on a display. */
export class View {
  display!: Display;
  glance!: ViewUpdate;
  /** The `seq` up to which the news has been shown. */
  newsAfter = 0;
  /** Set while the user's own `!command` runs, or what they attach is fetched. */
  errand: { label: string; stop: AbortController } | undefined;
  isLeaving = false;
  #focus: string;
  #feeds = new Map<string, Feed>();
  /** When each agent's latest turn began, and what it had used by then. For most, the first is the only one. */
  #turns = new Map<string, { since: number; usage: Usage }>();
  /** Set for a chat whose session has stopped, as for an outage. The next thing that is asked of it resumes it. */
  #isStopped = false;
  #lastWasTerse = false;
  #hurry = new AbortController();

  constructor(
    public tether: Tether,
    readonly composer: Composer,
    /** For the chats that it opens. */
    readonly options: ChatOptions,
    focus = '/',
  ) {
    this.#focus = focus;
  }

  get focus(): string {
    return this.#focus;
  }

  get feed(): Feed {
    const feed = this.#feeds.get(this.#focus) ?? new Feed();
    this.#feeds.set(this.#focus, feed);
    return feed;
  }

  /** How long the agent's present or last turn has taken, and what it has used. */
  get turn(): { seconds: number; usage: Usage } {
    const { path, subtreeUsage, seconds } = this.glance.agent;
    const turn = this.#turns.get(path);
    return turn
      ? { seconds: (Date.now() - turn.since) / 1000, usage: usageSince(subtreeUsage, turn.usage) }
      : { seconds, usage: subtreeUsage };
  }

  /** Throws if there is no such agent, before the terminal is taken over. */
  async prepare(): Promise<void> {
    this.glance = await this.tether.control.glance({
      agent: this.#focus,
      after: Number.MAX_SAFE_INTEGER,
      newsAfter: Number.MAX_SAFE_INTEGER,
    });
    this.#focus = this.glance.agent.path;
    this.#turns.clear();
    if (this.glance.isChat && this.#focus === '/') this.#markTurn();
  }

  /** Resolves when the user leaves, or a session that is not a chat ends. */
  async follow(): Promise<void> {
    while (!this.isLeaving) {
      const { tether } = this;
      try {
        if (!this.#isStopped && !this.display.isBehind) await this.#poll();
      } catch (error) {
        if (isBug(error)) throw error;
        if (tether !== this.tether || this.#isStopped) continue;
        if (tether.kind !== 'chat')
          return error instanceof MycoError && error.code === 'SessionNotFound' ? undefined : Promise.reject(error);
        await this.#noteStop();
      }
      const isBusy = this.glance.agent.isAtWork || this.glance.othersAtWork > 0 || this.errand;
      await sleep(isBusy ? POLL_MS.busy : POLL_MS.idle, undefined, { signal: this.#hurry.signal }).catch(
        fallBackTo(undefined),
      );
      this.#hurry = new AbortController();
    }
  }

  hurry(): void {
    this.#hurry.abort();
  }

  leave(): void {
    this.isLeaving = true;
    this.hurry();
  }

  async control(): Promise<ControlConnection> {
    if (this.#isStopped) {
      // What was chosen in the session is on record, and must not be undone by the flags that it was started with.
      this.tether = await openChat({ ...this.options, model: undefined, effort: undefined, session: this.tether.id });
      this.#isStopped = false;
    }
    return this.tether.control;
  }

  /** Marks the start of a turn ahead of the poll that would see it, by when it may be over. */
  beginTurn(): void {
    if (!this.glance.agent.isAtWork) this.#markTurn();
  }

  async stepInto(name: string): Promise<void> {
    const never = Number.MAX_SAFE_INTEGER;
    const glance = await (await this.control()).glance({ agent: name, after: never, newsAfter: never });
    const { path, role, state } = glance.agent;
    if (path === this.#focus) return;
    [this.#focus, this.glance] = [path, glance];
    this.rule(path === '/' ? 'Back at the root' : `${path} · ${oneLine(role)} · ${state}`);
  }

  /** Leaves this chat for another, or with no id a new one. If that cannot be opened, this one stays. */
  async switchTo(session: string | undefined): Promise<void> {
    const { model, effort } = session === undefined ? this.glance.terms : {};
    const [old, next] = [this.tether, await openChat({ ...this.options, model, effort, session })];
    [this.tether, this.#focus, this.#feeds, this.newsAfter, this.#isStopped] = [
      next,
      '/',
      new Map<string, Feed>(),
      0,
      true,
    ];
    await this.prepare();
    const { status } = (await old.leave()) ?? {};
    if (status === 'cancelled')
      this.say(paint('dim', `Work was still under way. \`/resume ${old.id}\` goes on with it.`));
    this.rule([`Session ${next.id}`, oneLine(this.glance.meta.title)].filter(Boolean).join(' · '));
    this.#isStopped = false;
  }

  say(...lines: string[]): void {
    if (lines.length === 0) return;
    this.display.print(['', ...lines]);
    this.#lastWasTerse = false;
  }

  /** For what a key sets off, which nothing waits for. */
  attempt(action: Promise<unknown>): void {
    action.then(
      () => this.hurry(),
      (error: unknown) => this.complain(error),
    );
  }

  complain(error: unknown): void {
    this.say(...errorLines(MycoError.from(error), this.display.width));
  }

  rule(words: string): void {
    this.say(paint('cyan', fit(`── ${words} ──`, this.display.width)));
  }

  #markTurn(): void {
    const { path, subtreeUsage } = this.glance.agent;
    this.#turns.set(path, { since: Date.now(), usage: subtreeUsage });
  }

  async #poll(): Promise<void> {
    const { tether, feed, newsAfter } = this;
    const glance = await tether.control.glance({ agent: this.#focus, after: feed.after, newsAfter });
    if (tether !== this.tether || feed !== this.feed) return;
    if (glance.agent.isAtWork) this.beginTurn();
    [this.glance, this.newsAfter] = [glance, glance.seq];
    for (const { lines, isTerse } of feed.take(glance, this.display.width)) {
      this.display.print(isTerse && this.#lastWasTerse ? lines : ['', ...lines]);
      this.#lastWasTerse = isTerse;
    }
    this.display.refresh();
  }

  async #noteStop(): Promise<void> {
    this.#isStopped = true;
    const { error } = (await this.tether.leave()) ?? {};
    const { agent } = this.glance;
    this.glance = { ...this.glance, agent: { ...agent, isAtWork: false }, others: [], othersAtWork: 0, approvals: [] };
    const hint =
      error?.code === 'BudgetExhausted'
        ? error.hint
        : `${error?.hint.replace(/(Then )?`myco resume.*/, '') ?? ''}Your next message goes on from here.`;
    if (error) this.say(...errorLines({ ...error, hint }, this.display.width));
  }
}
