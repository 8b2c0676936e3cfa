import { EventEmitter, once } from 'node:events';
import type * as acp from '@agentclientprotocol/sdk';
import { findSession, MycoError, type ErrorInfo, type SessionEvent } from '../../src/index.ts';
import { fallBackTo, isNotBug, type ChatInputSources, type ChatOptions, type ViewUpdate } from '../../src/internal.ts';
import type { OwnChat } from '../chat/session-connection.ts';
import { NO_RECORDS } from '../chat/view.ts';
import { explain, printError } from '../output.ts';
import { hintForStoppedChat } from '../wording.ts';
import { ChildUpdates } from './child-updates.ts';
import { ConversationUpdates } from './conversation-updates.ts';
import { PermissionRequests } from './permission-requests.ts';
import { StatusUpdates } from './status-updates.ts';
import { ToolCallUpdates } from './tool-call-updates.ts';
import type { SendUpdate } from './updates.ts';

/** How often the plan, the usage and the work of children are sent at most, however many agents are at work. */
const REFRESH_MS = 250;

/** Subscribes to a running chat, and tells an editor what happens in it, until the chat stops. */
export class ChatFollower {
  readonly conversation: ConversationUpdates;
  latest!: ViewUpdate;
  isStopped = false;
  readonly #calls: ToolCallUpdates;
  readonly #children: ChildUpdates;
  readonly #status: StatusUpdates;
  readonly #permissions: PermissionRequests;
  /** Emits `ending` when an agent ends, and when the chat stops. */
  readonly #emitter = new EventEmitter().setMaxListeners(0);
  /** Events wait here until `begin`. */
  #held: SessionEvent[] | undefined = [];
  #seq = 0;
  #endings = 0;
  #openTurns = 0;
  #failure: ErrorInfo | undefined;
  #isRefreshDue = false;

  private constructor(
    readonly chat: OwnChat,
    private readonly editor: acp.AgentContext,
    sources: ChatInputSources,
  ) {
    this.conversation = new ConversationUpdates(this.send);
    this.#calls = new ToolCallUpdates(this.send, sources);
    this.#children = new ChildUpdates(this.send);
    this.#status = new StatusUpdates(this.send, sources.models.names);
    this.#permissions = new PermissionRequests({
      chat,
      editor,
      send: this.send,
      calls: this.#calls,
      conversation: this.conversation,
    });
    chat.run.subscribe({
      onEvent: (event) => (this.#held ? this.#held.push(event) : this.#take(event)),
      onText: (delta) => this.#held ?? this.conversation.stream(delta),
    });
    chat.run.result.then(
      ({ error }) => this.#onStop(error ?? undefined),
      (error: unknown) => this.#onStop(MycoError.from(error).toJSON()),
    );
  }

  static async of(
    chat: OwnChat,
    editor: acp.AgentContext,
    sources: ChatInputSources,
    options: ChatOptions,
  ): Promise<ChatFollower> {
    const follower = new ChatFollower(chat, editor, sources);
    await follower.#catchUp(options).catch((error: unknown) => chat.leave().then(() => Promise.reject(error)));
    return follower;
  }

  /** Sends an update to the editor. A failure is ignored: it means that the editor has gone, and its sessions are about to close. */
  readonly send: SendUpdate = (update) =>
    void this.editor
      .notify('session/update', { sessionId: this.chat.id, update })
      .catch(fallBackTo(undefined, isNotBug));

  /** A `catch` handler that ignores the failure of a call to a stopped chat, and waits for the chat's result instead. */
  readonly unlessStopped = async (error: unknown): Promise<void> => {
    if (!(error instanceof MycoError && error.code === 'SessionNotFound')) throw error;
    await this.chat.run.result.catch(fallBackTo(undefined));
  };

  /** Sends the session's history, up to the first event that the subscription delivers. */
  async replay(history: AsyncIterable<SessionEvent>): Promise<void> {
    const end = this.#held?.[0]?.seq ?? this.#seq + 1;
    for await (const event of history) {
      if (event.seq >= end) break;
      this.conversation.replay(event);
      this.#calls.take(event, { isLive: false });
    }
  }

  begin(): void {
    const held = this.#held ?? [];
    this.#held = undefined;
    for (const event of held) this.#take(event);
    // A request that was waiting when the session last stopped is not recorded again.
    for (const approval of this.latest.approvals) this.#permissions.ask(approval);
    this.#refreshSoon();
  }

  /** Runs `start`, and waits until no agent has work or `signal` aborts. Resolves with why the root failed, if it did. */
  async turn(start: () => Promise<void>, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    if (this.#openTurns++ === 0 && !this.isStopped) this.#failure = undefined;
    this.conversation.beginTurn();
    try {
      await this.refresh();
      await start().catch(this.unlessStopped);
      await this.untilQuiet(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#openTurns--;
    }
    return this.#failure;
  }

  async isAtWork(): Promise<boolean> {
    await this.refresh();
    return !this.isStopped && (this.latest.agent.isAtWork || this.latest.othersAtWork > 0);
  }

  /** Resolves when no agent has work, and the editor has been sent all that they did. */
  async untilQuiet(signal?: AbortSignal): Promise<void> {
    for (let endings = this.#endings; await this.isAtWork(); endings = this.#endings)
      if (this.#endings === endings) await once(this.#emitter, 'ending', { signal });
  }

  /** Brings `latest` up to date. The poll is answered only once the events that it reflects are on disk, and so are published. */
  async refresh(): Promise<void> {
    if (this.isStopped) return;
    await this.#glance().catch(this.unlessStopped);
    this.#calls.showOutput(this.latest.running ?? []);
    // A running command's output produces no event, so poll until the command ends.
    if (!this.isStopped && this.#calls.hasRunningCommand) this.#refreshSoon();
    this.#children.flush();
    this.#status.update(this.latest, this.chat.run.tasks());
  }

  /** Reads what the chat recorded as it started, such as a warning, which was before anyone could subscribe. */
  async #catchUp(options: ChatOptions): Promise<void> {
    await this.#glance();
    let sinceStart: SessionEvent[] = [];
    for await (const event of (await findSession({ ...options, session: this.chat.id })).log()) {
      if (event.type === 'session') this.#calls.folder = event.cwd;
      if (event.type === 'session.resumed') sinceStart = [];
      sinceStart.push(event);
    }
    const subscribed = this.#held ?? [];
    const firstSubscribed = subscribed[0]?.seq ?? Infinity;
    this.#held = [...sinceStart.filter(({ seq }) => seq < firstSubscribed), ...subscribed];
  }

  async #glance(): Promise<void> {
    this.latest = await this.chat.control.glance({ agent: '/', ...NO_RECORDS, outputOf: '/' });
  }

  #take(event: SessionEvent): void {
    if (event.seq <= this.#seq) return;
    this.#seq = event.seq;
    this.conversation.take(event);
    this.#calls.take(event, { isLive: true });
    this.#children.take(event);
    this.#permissions.take(event);
    if (event.type === 'agent.ended') {
      this.#endings++;
      if (event.agent === '/') this.#setFailure(event.outcome.status === 'done' ? undefined : event.outcome.error);
      this.#emitter.emit('ending');
    }
    this.#refreshSoon();
  }

  /** Stores the root's failure for the response to the current turn. If no turn is open, the editor gets it as a note. */
  #setFailure(error: ErrorInfo | undefined): void {
    this.#failure = error;
    if (error && error.code !== 'Cancelled' && this.#openTurns === 0) this.conversation.note(explain(error));
  }

  #refreshSoon(): void {
    if (this.#isRefreshDue) return;
    this.#isRefreshDue = true;
    setTimeout(() => {
      this.#isRefreshDue = false;
      this.refresh().catch((error: unknown) => printError(MycoError.from(error)));
    }, REFRESH_MS).unref();
  }

  #onStop(error: ErrorInfo | undefined): void {
    this.isStopped = true;
    this.#permissions.withdrawAll();
    this.#calls.failUnfinished();
    this.#children.failUnfinished();
    this.#setFailure(error && { ...error, hint: hintForStoppedChat(error) });
    this.#emitter.emit('ending');
  }
}
