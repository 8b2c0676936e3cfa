import type * as acp from '@agentclientprotocol/sdk';
import { findSession, MycoError, type SessionEvent } from '../../src/index.ts';
import {
  EFFORTS,
  fallBackTo,
  openChatInputSources,
  type ChatInputSources,
  type ChatOptions,
} from '../../src/internal.ts';
import { openChat } from '../chat/session-connection.ts';
import { cancelSubtree } from '../chat/commands/agents.ts';
import type { SlashContext } from '../chat/commands/command.ts';
import { explain, printError, usageError } from '../output.ts';
import { ChatFollower } from './chat-follower.ts';
import { slashContextOf, commandsUpdate, runEditorCommand } from './commands.ts';
import { messageOfPrompt } from './prompt-content.ts';
import { STOP_REASONS } from './protocol-errors.ts';
import { configOptionsOf } from './status-updates.ts';

/** A chat as an editor drives it. If the chat stops, as when a provider is down, the next request opens it again. */
export class EditorSession {
  /** One for each prompt that has no response yet. A prompt that comes during a turn steers that turn. */
  readonly #turns = new Set<AbortController>();
  #reopening: Promise<void> | undefined;

  private constructor(
    private follower: ChatFollower,
    private readonly editor: acp.AgentContext,
    private readonly sources: ChatInputSources,
    private readonly options: ChatOptions,
  ) {}

  static async open(editor: acp.AgentContext, options: ChatOptions): Promise<EditorSession> {
    const sources = await openChatInputSources(options);
    return new EditorSession(
      await ChatFollower.of(await openChat(options), editor, sources, options),
      editor,
      sources,
      options,
    );
  }

  get id(): string {
    return this.follower.chat.id;
  }

  get configOptions(): acp.SessionConfigOption[] {
    return configOptionsOf(this.follower.latest, this.sources.models.names);
  }

  /** Sends the conversation so far. */
  async replay(): Promise<void> {
    const history: AsyncIterable<SessionEvent> = (await findSession({ ...this.options, session: this.id })).log();
    await this.follower.replay(history);
  }

  /** Starts sending updates. */
  begin(): void {
    const { follower } = this;
    follower.begin();
    commandsUpdate(this.#context()).then(follower.send, report);
  }

  /** A turn lasts until no agent has work, so that it takes in the root's children and plans. */
  async prompt(blocks: acp.ContentBlock[]): Promise<acp.PromptResponse> {
    const turn = new AbortController();
    const { signal } = turn;
    this.#turns.add(turn);
    try {
      await this.#reopenIfStopped();
      const failure = await this.follower.turn(() => this.#deliver(blocks, signal), signal);
      if (signal.aborted) await this.#stopWork();
      if (signal.aborted || !failure) return { stopReason: signal.aborted ? 'cancelled' : 'end_turn' };
      const stopReason = STOP_REASONS[failure.code];
      if (!stopReason) throw MycoError.fromJSON(failure);
      this.follower.conversation.note(explain(failure));
      return { stopReason };
    } finally {
      this.#turns.delete(turn);
    }
  }

  cancel(): void {
    // Work may be under way with no turn, after a steer from a terminal.
    if (this.#turns.size === 0) this.#stopWork().catch(report);
    for (const turn of this.#turns) turn.abort();
  }

  async configure({ configId, value }: acp.SetSessionConfigOptionRequest): Promise<acp.SetSessionConfigOptionResponse> {
    const model = configId === 'model' && typeof value === 'string' ? value : undefined;
    const effort = configId === 'effort' ? EFFORTS.find((known) => known === value) : undefined;
    if (!model && !effort)
      throw usageError(
        `"${configId}" cannot be "${value}".`,
        `Set model, or set effort to one of ${EFFORTS.join(', ')}.`,
      );
    await this.#reopenIfStopped();
    await this.follower.chat.control.retune({ model, effort });
    await this.follower.refresh();
    return { configOptions: this.configOptions };
  }

  /** Stops the chat. Work that is under way goes on when the session is next opened. */
  async close(): Promise<void> {
    await this.#reopening?.catch(fallBackTo(undefined));
    await this.follower.chat.leave();
  }

  async #deliver(blocks: acp.ContentBlock[], signal: AbortSignal): Promise<void> {
    const { chat, conversation } = this.follower;
    const { text, attachments } = await messageOfPrompt(blocks, this.sources, signal);
    if (await runEditorCommand(this.#context(), text)) return;
    signal.throwIfAborted();
    const waiting = (await chat.control.tree()).approvals.filter(({ agent }) => agent === '/');
    await conversation.withoutEcho(this.sources.redact(text), () =>
      chat.control.steer({ agent: '/', text, interrupt: false, attachments }, signal),
    );
    // The root reads no mail while it waits for approval, so its requests are denied.
    for (const { id } of waiting)
      await chat.control.answer({ id, allowed: false, reason: text }).catch(fallBackTo(undefined));
  }

  /** Cancels repeatedly until no agent works, since a message that the root has not read yet starts another turn. */
  async #stopWork(): Promise<void> {
    const { follower } = this;
    while (await follower.isAtWork()) await cancelSubtree(this.#context(), '/').catch(follower.unlessStopped);
    await follower.untilQuiet();
  }

  async #reopenIfStopped(): Promise<void> {
    if (!this.follower.isStopped) return;
    const reopen = async (): Promise<void> => {
      const options = { ...this.options, model: undefined, effort: undefined, session: this.id };
      await this.follower.chat.leave();
      this.follower = await ChatFollower.of(await openChat(options), this.editor, this.sources, options);
      this.begin();
    };
    await (this.#reopening ??= reopen().finally(() => (this.#reopening = undefined)));
  }

  #context(): SlashContext {
    return slashContextOf(this.follower, this.sources, this.options);
  }
}

function report(error: unknown): void {
  printError(MycoError.from(error));
}
