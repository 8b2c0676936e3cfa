import type { SeenStamps } from '../context/context-update.ts';
import { parentOf, USER } from '../core/address.ts';
import { callsOf, type Message, type ToolCall } from '../core/messages.ts';
import { withLaterRemark, type Outcome } from '../core/outcome.ts';
import { promptTokens } from '../core/usage.ts';
import type { CountedPrefix } from '../models/worst-case.ts';
import type { AgentEntry, EntryOf } from '../rollout/records.ts';
import type { WorkerSpec } from '../workers/worker.ts';
import { LoopWatch } from './loop-watch.ts';
import { withOmissions } from './omissions.ts';

/** What an agent has seen and said: a fold over its records, the same whether they are new or replayed. */
export class Transcript {
  readonly messages: Message[] = [];
  /** The agent's assignments, and messages from the user or its parent, word for word. */
  directives: string[] = [];
  /** Set if the transcript opens with a summary. */
  compaction: EntryOf<'compacted'> | undefined;
  /** The stamps of the context updates that the agent has seen. */
  heard: SeenStamps = {};
  readonly stamps = new Map<string, string>();
  readonly loopWatch = new LoopWatch();
  /** The calls of the last reply, and the ids of the calls that have begun or have a result. */
  calls: ToolCall[] = [];
  readonly begun = new Set<string>();
  readonly #answered = new Set<string>();
  /** The provider's latest token count for the start of this transcript, and the model that it is for. */
  counted: (CountedPrefix & { model: string }) | undefined;
  #replyAt = -1;
  #positions = new Map<string, number>();
  #results: EntryOf<'tool.result'>[] = [];
  #earlierReport: Outcome | undefined;

  static replay({ history, resumesFrom = history.length }: WorkerSpec): Transcript {
    const transcript = new Transcript();
    for (const entry of history.slice(0, resumesFrom)) transcript.apply(entry);
    transcript.beginAssignment();
    for (const entry of history.slice(resumesFrom)) transcript.apply(entry);
    return transcript;
  }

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

  /** Mail can reopen an assignment after a report. A plain reply to that mail adds to the report, and cannot undo it. */
  withEarlierReport(outcome: Outcome): Outcome {
    const { report } = this;
    if (!report || outcome.status !== 'done' || outcome.reported) return outcome;
    if (report.status === 'done') return { ...report, summary: `${report.summary}\n\n${outcome.summary}` };
    return withLaterRemark(report, outcome.summary);
  }

  beginAssignment(): void {
    this.#results = [];
    this.#earlierReport = undefined;
    this.loopWatch.reset();
  }

  apply(entry: AgentEntry): void {
    this.loopWatch.apply(entry);
    switch (entry.type) {
      case 'prompt':
        this.messages.push({ role: 'user', content: entry.content });
        this.directives.push(...directivesIn(entry));
        this.heard = entry.heard ?? this.heard;
        if (directivesIn(entry).length > 0) this.loopWatch.reset();
        break;
      case 'compacted':
        this.messages.splice(0, Infinity, { role: 'user', content: entry.content });
        this.directives = [...entry.orders];
        this.compaction = entry;
        this.heard = entry.heard ?? {};
        this.counted = undefined;
        this.calls = [];
        break;
      case 'reply':
        if (entry.leftOut) this.messages.splice(0, Infinity, ...withOmissions(this.messages, entry.leftOut));
        this.#replyAt = this.messages.length;
        this.messages.push({
          role: 'assistant',
          model: entry.model,
          parts: entry.parts,
          stop: entry.stop,
          reason: entry.reason,
        });
        this.#count(entry);
        this.calls = callsOf(entry);
        this.#positions = new Map(this.calls.map(({ id }, index) => [id, index]));
        this.begun.clear();
        this.#answered.clear();
        this.#earlierReport = this.report;
        this.#results = [];
        break;
      case 'tool.intent':
        this.begun.add(entry.callId);
        break;
      case 'tool.result':
        this.#addResult({ role: 'tool', callId: entry.callId, content: entry.content, isError: entry.isError });
        this.#results.push(entry);
        for (const { path, stamp } of entry.seen ? [entry.seen] : (entry.seenFiles ?? [])) this.stamps.set(path, stamp);
        break;
      default:
    }
  }

  /** The calls of the last reply that have no result. */
  unanswered(): ToolCall[] {
    return this.calls.filter(({ id }) => !this.#answered.has(id));
  }

  #count({ model, usage }: EntryOf<'reply'>): void {
    if (promptTokens(usage) === 0) return;
    this.counted = { model, messages: this.messages.length, tokens: promptTokens(usage) + usage.outputTokens };
  }

  /** Inserts a tool result in the order of the calls, not of their ends, since some servers pair results with calls by position. */
  #addResult(result: Extract<Message, { role: 'tool' }>): void {
    const positionOf = (callId: string): number => this.#positions.get(callId) ?? -1;
    const before = this.messages.findLastIndex(
      (message, index) =>
        index <= this.#replyAt || (message.role === 'tool' && positionOf(message.callId) < positionOf(result.callId)),
    );
    this.messages.splice(before + 1, 0, result);
    this.#answered.add(result.callId);
  }
}

/** The directives in a prompt. A prompt with no `sources`, from an older myco, counts as one if it delivered any mail. */
function directivesIn({ agent, content, mail, sources }: EntryOf<'prompt'>): string[] {
  return content.flatMap((part, index) => {
    const { from, kind } = sources?.[index] ?? { kind: mail.length > 0 ? 'assignment' : 'notice' };
    const isDirective = kind === 'assignment' || (kind === 'message' && (from === USER || from === parentOf(agent)));
    return isDirective && part.type === 'text' && !part.attachment ? [part.text] : [];
  });
}
