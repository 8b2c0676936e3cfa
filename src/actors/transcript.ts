import { callsOf, type Message, type ToolCall } from '../core/messages.ts';
import type { Outcome } from '../core/outcome.ts';
import type { AgentEntry, EntryOf } from '../rollout/records.ts';

/** What an agent has seen and said: a fold over its records, the same whether they are new or replayed. */
export class Transcript {
  readonly messages: Message[] = [];
  readonly stamps = new Map<string, string>();
  /** The calls of the last reply that have been started. */
  readonly begun = new Set<string>();
  #results: EntryOf<'tool.result'>[] = [];
  #earlierReport: Outcome | undefined;

  /** How the calls of the last reply end the assignment, if they do. A failure wins. */
  get outcome(): Outcome | undefined {
    const outcomes = this.#results.flatMap(({ outcome }) => outcome ?? []);
    // A report that was written before another call was cut short would claim work that did not happen.
    const success = this.#results.some(({ cutShort }) => cutShort) ? undefined : outcomes.at(-1);
    return outcomes.find(({ status }) => status !== 'done') ?? success;
  }

  /** The last report of this assignment. */
  get report(): Outcome | undefined {
    return this.outcome ?? this.#earlierReport;
  }

  beginAssignment(): void {
    this.#results = [];
    this.#earlierReport = undefined;
  }

  apply(entry: AgentEntry): void {
    switch (entry.type) {
      case 'prompt':
        this.messages.push({ role: 'user', content: entry.content });
        break;
      case 'reply':
        this.messages.push({ role: 'assistant', model: entry.model, parts: entry.parts, stop: entry.stop });
        this.begun.clear();
        this.#earlierReport = this.report;
        this.#results = [];
        break;
      case 'tool.intent':
        this.begun.add(entry.callId);
        break;
      case 'tool.result':
        this.#addResult({ role: 'tool', callId: entry.callId, content: entry.content, isError: entry.isError });
        this.#results.push(entry);
        if (entry.seen) this.stamps.set(entry.seen.path, entry.seen.stamp);
        break;
      default:
    }
  }

  /** The calls of the last reply that have no result. */
  unanswered(): ToolCall[] {
    const replyAt = this.messages.findLastIndex((message) => message.role === 'assistant');
    const [reply, ...after] = this.messages.slice(replyAt);
    const answered = new Set(after.flatMap((message) => (message.role === 'tool' ? [message.callId] : [])));
    return reply?.role === 'assistant' ? callsOf(reply).filter(({ id }) => !answered.has(id)) : [];
  }

  /** Results are recorded as calls finish, but some servers pair them with the calls by position. */
  #addResult(result: Extract<Message, { role: 'tool' }>): void {
    const replyAt = this.messages.findLastIndex((message) => message.role === 'assistant');
    const reply = this.messages[replyAt];
    const ids = reply?.role === 'assistant' ? callsOf(reply).map((call) => call.id) : [];
    const earlier = new Set(ids.slice(0, ids.indexOf(result.callId)));
    const after = this.messages.slice(replyAt).filter((other) => other.role === 'tool' && earlier.has(other.callId));
    this.messages.splice(replyAt + 1 + after.length, 0, result);
  }
}
