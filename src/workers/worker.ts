/* The interface between the supervisor and a worker: whatever does an agent's work, such as myco's own loop. */
import type { ContextUpdate } from '../context/context-update.ts';
import type { Address } from '../core/address.ts';
import type { CommandSoFar, ReplyDraft } from '../core/messages.ts';
import type { AgentState, Outcome } from '../core/outcome.ts';
import type { Model } from '../models/model.ts';
import type { AgentEntry, ApprovalRequest, EntryOf, TranscriptEntry } from '../rollout/records.ts';
import type { ToolCaller } from '../tool-runtime/caller.ts';
import type { WorkFolder } from '../tools/tool.ts';

/** The kind of worker that is myco's own loop. */
export const BUILTIN = 'builtin';
/** The kind of worker that is an external agent. */
export const ACP = 'acp';

export function workerKindOf(model: Model | undefined): string | undefined {
  return model && (model.externalAgent ? ACP : BUILTIN);
}

export interface WorkerAgent extends ToolCaller {
  /** Agents with a higher priority go first in every queue. */
  readonly priority: number;
  /** The model that takes the agent's task over if the agent fails, as the next of `escalate`. */
  readonly successor?: string;
}

/** Starts workers of one kind. */
export interface WorkerBackend {
  readonly kind: string;
  /** Fields that this kind adds to a new agent's `agent.spawned` record. */
  describe?(agent: WorkerAgent, forkOf: Address | undefined): Pick<EntryOf<'agent.spawned'>, 'effort' | 'prefix'>;
  /** Gets ready to start a worker. All waiting happens here, so that no event is lost between building a spec and starting its worker. */
  prepare(agent: WorkerAgent): Promise<PreparedWorker>;
  /** Whether a crash may have been caused by another agent, and so is not counted against the limit on restarts. */
  isFreeRestart?(cause: unknown): boolean;
  /** Summarises the conversation of an agent that has no assignment under way. */
  compact?(agent: WorkerAgent, spec: WorkerSpec, port: WorkerPort, focus: string | undefined): RunningWorker<void>;
}

export interface PreparedWorker {
  /** The id of the thread that the worker runs on. 0 is the main thread. */
  thread: number;
  start(spec: WorkerSpec, port: WorkerPort): RunningWorker;
}

/** What a worker is told each time that it starts. Its assignment comes as mail. */
export interface WorkerSpec {
  address: Address;
  /** The agent's transcript so far, which is empty for a new agent. */
  history: TranscriptEntry[];
  /** Set after a crash: the index in `history` at which the unfinished assignment began. */
  resumesFrom: number | undefined;
  workFolder: WorkFolder;
  /** Tools that the agent may use only to read. */
  readOnly: string[];
  paused: boolean;
}

/** What the supervisor can tell a running worker. Mail is not an event: it stays in the mailbox until the worker reads it. */
export type AgentEvent = { type: 'cancel' } | { type: 'interrupt' } | { type: 'pause' } | { type: 'unpause' };

export interface RunningWorker<Result = Outcome> {
  /** Rejects if the worker crashes, after which the supervisor starts another. */
  outcome: Promise<Result>;
  send(event: AgentEvent): void;
  /** The reply that is arriving, if there is one. */
  peek(): Promise<ReplyDraft | undefined>;
  /** The commands that the worker runs by itself, and not through myco's tools. */
  peekCommands?(): CommandSoFar[];
  /** Turns calls of `pushDraft` on or off. They start off. */
  setStreaming(isStreaming: boolean): void;
  /** Says that mail has come. For a worker that cannot check its mailbox between steps, such as an external agent in mid-turn. */
  noticeMail?(): void;
  /** Has the worker compact its conversation before its next model call. */
  compactSoon?(focus: string | undefined): void;
}

/** What any kind of worker may ask of the supervisor, always as its own agent. A call that waits also resolves when `signal` aborts. */
export interface WorkerPort {
  /**
   * Records an entry, and resolves when it is safe to act on: with null, or with the recorded entry if a secret was removed from it.
   * A `reply` counts as one turn, and its `usage` is charged to the agent's budgets.
   */
  record(entry: AgentEntry): Promise<AgentEntry | null>;
  setState(state: AgentState): Promise<void>;
  /** Passes the newly arrived part of a reply to subscribers. */
  pushDraft(delta: ReplyDraft): Promise<void>;
  takeSlot(_: void, signal?: AbortSignal): Promise<void>;
  giveUpSlot(): Promise<void>;
  /** Records the unread mail as prompts, after any `preface`, and returns them. A `finishing` worker gets none if there are only notices. */
  readMail(request: {
    finishing: boolean;
    preface?: () => Promise<ContextUpdate>;
  }): Promise<{ prompts: AgentEntry[]; hasWorkUnderWay: boolean; hasTurnsLeft: boolean }>;
  /** Resolves when a message or an outcome is unread, or neither an agent below this one nor a job of its own is left to wait for. */
  awaitMail(_: void, signal?: AbortSignal): Promise<void>;
  /** Resolves with null if the call may run, and otherwise with the refusal to show to the model. */
  approve(request: ApprovalRequest, signal?: AbortSignal): Promise<string | null>;
}
