/* Turns what an external agent says and does into the records of a transcript. */
import { setImmediate as nextTurnOfLoop } from 'node:timers/promises';
import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk/unstable';
import { nanoid } from 'nanoid';
import { startOf } from '../../core/cuts.ts';
import { fallBackTo } from '../../core/errors.ts';
import type { FileDiff } from '../../core/file-diff.ts';
import { text, textOf, type CommandSoFar, type Reply, type ReplyDraft, type ToolCall } from '../../core/messages.ts';
import type { Outcome } from '../../core/outcome.ts';
import { shortened } from '../../core/text.ts';
import { NO_USAGE } from '../../core/usage.ts';
import type { AgentEntry } from '../../rollout/records.ts';
import type { ToolOutput } from '../../tools/tool.ts';
import { endsTurn, hasMessage, type AcpContext } from './context.ts';
import { diffsOfEdit } from './edit-diffs.ts';
import {
  diffsOf,
  isOwnTool,
  isWhollyKnown,
  mergeUpdate,
  outputOf,
  translateAsked,
  translateCall,
  type ExternalCall,
  type TranslatedCall,
} from './plain-calls.ts';

const LONGEST_ACTION = 200;
const CUT_OFF = 'It was cut off, so how it ended is not known.';
/** Once this many later calls have ended, a call that is still open counts as left running in the background, like a server. */
const MOST_OVERTAKEN = 3;

interface OpenCall {
  call: ExternalCall;
  /** Unset until enough is known of the call to record it. */
  recorded?: ToolCall[];
  /** How many calls have begun after this one, and ended. */
  overtaken: number;
}

export class Transcriber {
  /** What the agent has said since its last recorded reply. */
  draft: ReplyDraft | undefined;
  isStreaming = false;
  /** The agent's calls that have not ended, by its own ids. They are in the order in which they began. */
  readonly #open = new Map<string, OpenCall>();
  readonly #ended = new Set<string>();
  /** Records are written one after another, in the order of what the agent has sent. */
  #written: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: AcpContext) {}

  get hasReplies(): boolean {
    return this.context.transcript.messages.some(({ role }) => role === 'assistant');
  }

  get hasOpenCalls(): boolean {
    return this.#open.size > 0;
  }

  get runningCommands(): CommandSoFar[] {
    return [...this.#open.values()].flatMap(({ call }) =>
      call.printed ? { command: call.title ?? '', output: call.printed } : [],
    );
  }

  /** Whether the turn can be ended without cutting off a call that the agent is waiting for. */
  get isBetweenCalls(): boolean {
    return [...this.#open.values()].every(({ overtaken }) => overtaken >= MOST_OVERTAKEN);
  }

  /**
   * The outcome that the agent reached before a crash, if any: its turn had ended, or it had reported and there is no
   * message that it may have left unread.
   */
  get recoveredOutcome(): Outcome | undefined {
    const { history, resumesFrom = history.length } = this.context.spec;
    const run = history.slice(resumesFrom);
    const sinceMail = run.slice(run.findLastIndex((entry) => entry.type === 'prompt' && entry.mail.length > 0) + 1);
    const report = sinceMail.flatMap((entry) => (entry.type === 'tool.result' && entry.outcome) || []).at(-1);
    const last = sinceMail.at(-1);
    if (last && endsTurn(last))
      return report ?? { status: 'done', summary: textOf(last.parts).trim(), reported: false };
    return this.context.unsent.some(hasMessage) ? undefined : report;
  }

  add(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
      case 'agent_thought_chunk': {
        const kind = update.sessionUpdate === 'agent_message_chunk' ? 'text' : 'reasoning';
        return update.content.type === 'text' ? this.#addWords(kind, update.content.text) : undefined;
      }
      case 'tool_call':
      case 'tool_call_update':
        return this.#updateCall(update, false);
      default:
    }
  }

  /** Records a call that the agent asks permission for. Resolves once it is on disk, with the call as myco's own tools would have it. */
  async recordAsked(update: ToolCallUpdate): Promise<ToolCall[]> {
    const call = mergeUpdate(this.#open.get(update.toolCallId)?.call, update);
    if (isOwnTool(call)) return [];
    this.#updateCall(update, true);
    const recorded = this.#open.get(update.toolCallId)?.recorded ?? [];
    await this.settled();
    // What is judged is the call as it is asked for now, which may differ from what was recorded.
    return translateAsked(call).map((plain) => {
      const asked = toolCallOf(plain);
      return recorded.find(({ name, arguments: input }) => name === asked.name && input === asked.arguments) ?? asked;
    });
  }

  /** Records a call of one of myco's own tools, runs it, and records its result. */
  async recordOwnCall(plain: TranslatedCall, run: (callId: string) => Promise<ToolOutput>): Promise<ToolOutput> {
    // The MCP call can arrive before ACP updates that the agent sent earlier, so let those be recorded first.
    await nextTurnOfLoop();
    const [call = toolCallOf(plain)] = this.#recordCalls([plain]);
    await this.settled();
    const output = await run(call.id);
    this.#recordResult(call.id, output);
    await this.settled();
    return output;
  }

  /** Records the end of a turn, with the agent's last words. */
  async endTurn(stop: Reply['stop']): Promise<void> {
    await this.endOpenCalls();
    // A reply with no words is needed only to show, after a crash, that the turn had ended.
    const hasWords = this.draft && (this.draft.text + this.draft.reasoning).trim() !== '';
    if (hasWords || stop === 'complete') this.#recordReply([], stop);
    this.draft = undefined;
    await this.settled();
  }

  /** Leaves out the last words of a turn that has failed, which are the text of its error more often than not. */
  async dropTurn(): Promise<void> {
    this.draft = undefined;
    await this.endOpenCalls();
  }

  /** Gives a result to each call that will never end, those of an earlier process too. */
  async endOpenCalls(): Promise<void> {
    await this.settled();
    this.#open.clear();
    this.#ended.clear();
    for (const id of this.context.facts.calls.keys()) this.#recordResult(id, { content: text(CUT_OFF), isError: true });
    await this.settled();
  }

  /** Resolves when all that has been added is on disk. */
  async settled(): Promise<void> {
    await this.#written;
  }

  write(entry: AgentEntry | Promise<AgentEntry>): void {
    const written = Promise.all([entry, this.#written]).then(([known]) => this.context.record(known));
    this.#written = written;
    // `settled` throws the error of a write that fails.
    written.then(() => this.#written === written && this.context.turn?.look(), fallBackTo(undefined));
  }

  #addWords(kind: 'text' | 'reasoning', words: string): void {
    const empty = { id: this.draft?.id ?? nanoid(), isCompacting: false, text: '', reasoning: '' };
    (this.draft ??= empty)[kind] += words;
    if (this.isStreaming)
      this.context.port.pushDraft({ ...empty, text: '', reasoning: '', [kind]: words }).catch(fallBackTo(undefined));
  }

  #updateCall(update: ToolCallUpdate, isAsked: boolean): void {
    const id = update.toolCallId;
    if (this.#ended.has(id)) return;
    const known = this.#open.get(id);
    const call = mergeUpdate(known?.call, update);
    const hasEnded = call.status === 'completed' || call.status === 'failed';
    // myco's own tools are recorded where they run.
    const isDue = !isOwnTool(call) && (hasEnded || isAsked || isWhollyKnown(call));
    const recorded = known?.recorded ?? (isDue ? this.#recordCalls(translateCall(call)) : undefined);
    this.#open.set(id, { call, recorded, overtaken: known?.overtaken ?? 0 });
    if (!hasEnded) return;
    for (const [otherId, earlier] of this.#open) {
      if (otherId === id) break;
      earlier.overtaken++;
    }
    this.#open.delete(id);
    this.#ended.add(id);
    const content = text(shortened(outputOf(call), this.context.deps.outputBytes));
    const isError = call.status === 'failed';
    const changed = isError || !recorded || diffsOf(call).length === 0 ? undefined : this.#diffsOf(call);
    for (const [index, each] of (recorded ?? []).entries()) {
      // An edit that was recorded when it asked for permission may end with more pieces than it had then.
      const end = each === recorded?.at(-1) ? undefined : index + 1;
      this.#recordResult(
        each.id,
        { content, isError },
        changed?.then((diffs) => diffs.slice(index, end)),
      );
    }
    // Check now whether to steer or stop the turn: once the result is on disk, a quick agent is already in its next call.
    this.context.turn?.look();
  }

  async #diffsOf(call: ExternalCall): Promise<FileDiff[]> {
    const { agent, deps } = this.context;
    const environment = await deps.environments.open(agent).catch(fallBackTo(undefined));
    return environment ? diffsOfEdit(call, environment) : [];
  }

  #recordCalls(plainCalls: TranslatedCall[]): ToolCall[] {
    const agent = this.context.agent.address;
    const calls = plainCalls.map((plain) => ({
      call: toolCallOf(plain),
      action: startOf(plain.action, LONGEST_ACTION),
    }));
    this.context.turn?.noteWork();
    this.#recordReply(
      calls.map(({ call }) => call),
      'complete',
    );
    for (const { call, action } of calls)
      this.write({ type: 'tool.intent', agent, callId: call.id, tool: call.name, action });
    this.#setState('act');
    return calls.map(({ call }) => call);
  }

  #recordReply(calls: ToolCall[], stop: Reply['stop']): void {
    const { agent, model } = this.context;
    const words = (['reasoning', 'text'] as const).flatMap((type) =>
      this.draft?.[type].trim() ? { type, text: this.draft[type] } : [],
    );
    this.draft = undefined;
    this.write({
      type: 'reply',
      agent: agent.address,
      model: model.name,
      parts: [...words, ...calls],
      stop,
      usage: NO_USAGE,
    });
  }

  #recordResult(callId: string, output: ToolOutput, changed?: Promise<FileDiff[]>): void {
    const entry = {
      type: 'tool.result' as const,
      agent: this.context.agent.address,
      callId,
      isError: false,
      ...output,
    };
    this.write(changed?.then((diffs) => ({ ...entry, diffs })) ?? entry);
    if (!this.hasOpenCalls) this.#setState('think');
  }

  #setState(state: 'think' | 'act'): void {
    const { facts, port } = this.context;
    if (facts.state === (state === 'act' ? 'think' : 'act')) port.setState(state).catch(fallBackTo(undefined));
  }
}

/** A call gets an id of myco's own, since an agent's ids need not differ from one of its sessions to the next. */
function toolCallOf({ name, input }: TranslatedCall): ToolCall {
  return { type: 'call', id: `call_${nanoid()}`, name, arguments: JSON.stringify(input ?? {}) };
}
