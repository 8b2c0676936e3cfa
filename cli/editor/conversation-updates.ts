import type * as acp from '@agentclientprotocol/sdk';
import type { DraftDelta, SessionEvent } from '../../src/index.ts';
import type { Content } from '../../src/internal.ts';
import { compactedLine, progressLine } from '../tui/event-lines.ts';
import { printable } from '../tui/text.ts';
import type { SendUpdate } from './updates.ts';

const CHUNK_TYPES = { reasoning: 'agent_thought_chunk', text: 'agent_message_chunk' } as const;
const PART_TYPES = ['reasoning', 'text'] as const;

/** Events that are worth a line in the conversation. The others show as tool calls or in the plan, or not at all. */
const NOTED_EVENTS = new Set<SessionEvent['type']>([
  'notice',
  'outage.began',
  'outage.ended',
  'task.asked',
  'host.status',
  'agent.paused',
]);

/** The words of a chat: the user's messages, the root's text and thinking, and myco's own notes. */
export class ConversationUpdates {
  /** What has been sent of the reply that is streaming in. */
  #streamed: Pick<DraftDelta, 'id' | 'text' | 'reasoning'> | undefined;
  /** Messages that the editor is sending, and so already shows. */
  readonly #ownMessages = new Set<string>();
  /** Whether text has been sent since the user's last message. An editor joins chunks with nothing between them. */
  #hasText = false;

  constructor(private readonly send: SendUpdate) {}

  beginTurn(): void {
    this.#hasText = false;
  }

  async withoutEcho(text: string, deliver: () => Promise<unknown>): Promise<void> {
    this.#ownMessages.add(text);
    await deliver().finally(() => this.#ownMessages.delete(text));
  }

  note(markdown: string): void {
    this.#say('text', `${printable(markdown)}\n\n`, { isFirst: true });
    this.#hasText = false;
  }

  stream(delta: DraftDelta): void {
    if (delta.agent !== '/' || delta.isCompacting) return;
    if (this.#streamed?.id !== delta.id) this.#streamed = { id: delta.id, text: '', reasoning: '' };
    for (const type of PART_TYPES) {
      this.#say(type, delta[type], { isFirst: this.#streamed[type] === '' });
      this.#streamed[type] += delta[type];
    }
  }

  take(event: SessionEvent): void {
    this.replay(event);
    const isRootsRetry = event.type === 'agent.retry' && event.agent === '/';
    const isSteerOfChild = event.type === 'mail' && event.from === 'user' && event.to !== '/';
    const line = (NOTED_EVENTS.has(event.type) || isRootsRetry || isSteerOfChild) && progressLine(event, false);
    if (line) this.note(line);
  }

  /** Sends an event from the session's history, if it is a user's message, a reply of the root, or a compaction. */
  replay(event: SessionEvent): void {
    if (event.type === 'mail' && event.from === 'user' && event.to === '/') this.#showMessage(event.content);
    if (!('agent' in event) || event.agent !== '/') return;
    if (event.type === 'compacted') this.note(compactedLine(event));
    if (event.type === 'reply') this.#finishReply(event);
    if (['reply', 'agent.retry', 'agent.ended'].includes(event.type)) this.#streamed = undefined;
  }

  /** Sends whatever of a reply has not streamed. */
  #finishReply({ parts }: Extract<SessionEvent, { type: 'reply' }>): void {
    for (const type of PART_TYPES) {
      const texts = parts.flatMap((part) => (part.type === type ? part.text : []));
      const [whole, sent] = [texts.join(''), this.#streamed?.[type]];
      if (!sent) this.#say(type, texts.join('\n\n'), { isFirst: true });
      else if (whole.startsWith(sent)) this.#say(type, whole.slice(sent.length), { isFirst: false });
    }
  }

  #showMessage(content: Content): void {
    this.#hasText = false;
    const [first] = content;
    if (first?.type === 'text' && this.#ownMessages.has(first.text)) return;
    for (const part of content) this.send({ sessionUpdate: 'user_message_chunk', content: blockOf(part) });
  }

  #say(type: keyof typeof CHUNK_TYPES, words: string, { isFirst }: { isFirst: boolean }): void {
    if (!words) return;
    const gap = type === 'text' && isFirst && this.#hasText ? '\n\n' : '';
    this.#hasText ||= type === 'text';
    this.send({ sessionUpdate: CHUNK_TYPES[type], content: { type: 'text', text: gap + words } });
  }
}

/** An attachment is shown by its name. */
function blockOf(part: Content[number]): acp.ContentBlock {
  if (part.type === 'image') return { type: 'image', mimeType: part.mediaType, data: part.base64 };
  return { type: 'text', text: part.attachment ? `\n\n+ ${part.attachment}` : part.text };
}
