import { parentOf, USER, type Address } from '../core/address.ts';
import { textOf, type Effort } from '../core/messages.ts';
import type { AgentState, Outcome } from '../core/outcome.ts';
import { NO_USAGE, promptTokens, type Usage } from '../core/usage.ts';
import { update, type ReadonlyFacts } from './facts-helpers.ts';
import type { RecordOf } from './records.ts';

export type AgentFacts = ReadonlyFacts<MutableAgentFacts>;

/** What the records say about one agent. */
export interface MutableAgentFacts {
  address: Address;
  spawned: RecordOf<'agent.spawned'>;
  /** `model` and `effort` are as at the spawn, unless the user has since changed the session's. */
  model: string | null;
  effort?: Effort;
  paused: boolean;
  state: AgentState;
  /** The thread that runs the agent, where 0 is the main thread. Null until the agent's worker first runs. */
  thread: number | null;
  /** The host that the agent last ran on. Undefined for the local host. */
  host?: string;
  /** The reason for each restart. */
  restarts: string[];
  isAssigned: boolean;
  /** The `seq` at which the worker began its unfinished run. A restart does not change it. */
  runSince?: number;

  usage: Usage;
  /** `usage`, by the model that it was spent on. */
  usageByModel: Map<string, Usage>;
  /** The usage of the agent and every agent below it. */
  subtreeUsage: Usage;
  /** What counts against the agent's budget: the known costs of its subtree, plus reservations that were never settled. */
  chargedUsd: number;
  /** The reservation for the agent's last request, until the request is settled. */
  reservedUsd: number;
  /**
   * Counts of model calls. `sinceAssigned` is reset only by an assignment, or mail from the user or the parent, so
   * that agents which keep mailing each other still reach `limits.turns`.
   */
  turns: { total: number; sinceAssigned: number };

  /** How often a request has been tried again since the last reply, other than for a rate limit. */
  retries: number;

  /** Tokens in the context window at the last count. */
  contextTokens: number;
  compactions: number;
  scratchpad: string;

  /** The session of the external agent that has last worked on this transcript, and the cost that it has reported for that. */
  externalSession?: RecordOf<'external.session'> & { totalUsd?: number };

  toolCalls: number;
  /** The tool calls that have begun and have no result, by id. `reached` is the agent that a call has spawned or mailed. */
  calls: Map<string, { tool: string; action: string; reached?: Address }>;
  /** Jobs and shells that have not ended, by id. `jobCount` counts every job ever started. */
  jobs: Map<string, RecordOf<'job.started'>>;
  jobCount: number;
  /** Requests for approval whose calls have no result yet, by `approvalKey`. */
  approvals: Map<string, ApprovalFacts>;

  unread: RecordOf<'mail'>[];
  /** The user's steers to the agent. */
  steering: { seq: number; text: string; read: boolean }[];

  /** Set from the end of an assignment until the next begins. */
  outcome?: Outcome;
  /** The last `agent.ended` record, even if the agent has been woken since. */
  lastEnd?: { seq: number; time: number };
  /** An outcome that has yet to be mailed to the parent. */
  unsentOutcome?: Outcome;
}

export interface ApprovalFacts {
  request: RecordOf<'approval.requested'>;
  decision?: RecordOf<'approval.decided'>;
}

/** The key of a request for approval: its tool call's id or, for a plan's command, which has no call id, the command's text. */
export function approvalKey({ callId, action }: { callId?: string; action: string }): string {
  return callId ?? action;
}

export function newAgentFacts(spawned: RecordOf<'agent.spawned'>, paused: boolean): MutableAgentFacts {
  return {
    address: spawned.agent,
    spawned,
    model: spawned.model,
    effort: spawned.effort,
    paused,
    state: 'queued',
    thread: null,
    host: spawned.place?.host,
    restarts: [],
    isAssigned: false,
    usage: NO_USAGE,
    usageByModel: new Map(),
    subtreeUsage: NO_USAGE,
    chargedUsd: 0,
    reservedUsd: 0,
    turns: { total: 0, sinceAssigned: 0 },
    retries: 0,
    contextTokens: 0,
    compactions: 0,
    scratchpad: '',
    toolCalls: 0,
    calls: new Map(),
    jobs: new Map(),
    jobCount: 0,
    approvals: new Map(),
    unread: [],
    steering: [],
  };
}

export function receiveMail(agent: MutableAgentFacts, mail: RecordOf<'mail'>): void {
  const { seq, from, kind } = mail;
  agent.unread.push(mail);
  if (kind === 'assignment') update(agent, { isAssigned: true, runSince: undefined });
  if (kind === 'message' && from === USER)
    agent.steering.push({ seq, text: textOf(mail.content.slice(0, 1)), read: false });
}

export function withdrawMail(agent: MutableAgentFacts, mail: number): void {
  agent.unread = agent.unread.filter(({ seq }) => seq !== mail);
  agent.steering = agent.steering.filter(({ seq }) => seq !== mail);
}

export function markRead(agent: MutableAgentFacts, seqs: Set<number>): void {
  const assigns = ({ seq, kind, from }: RecordOf<'mail'>): boolean =>
    seqs.has(seq) && (kind === 'assignment' || from === USER || from === parentOf(agent.address));
  if (agent.unread.some(assigns)) agent.turns.sinceAssigned = 0;
  agent.unread = agent.unread.filter(({ seq }) => !seqs.has(seq));
  for (const steer of agent.steering) steer.read ||= seqs.has(steer.seq);
}

export function countTurn(agent: MutableAgentFacts, usage: Usage): void {
  agent.retries = 0;
  agent.turns.total++;
  agent.turns.sinceAssigned++;
  if (promptTokens(usage) > 0) agent.contextTokens = promptTokens(usage) + usage.outputTokens;
}

export function noteExternalUsage(agent: MutableAgentFacts, record: RecordOf<'external.usage'>): void {
  const { externalSession } = agent;
  if (externalSession)
    agent.externalSession = { ...externalSession, totalUsd: record.totalUsd ?? externalSession.totalUsd };
  agent.contextTokens = record.contextTokens ?? agent.contextTokens;
}

export function endAssignment(agent: MutableAgentFacts, record: RecordOf<'agent.ended'>): void {
  const { outcome, tellsParent, seq, time } = record;
  const unsentOutcome = tellsParent ? outcome : undefined;
  update(agent, { state: outcome.status, outcome, lastEnd: { seq, time }, unsentOutcome, runSince: undefined });
  agent.calls.clear();
  agent.approvals.clear();
}

/** Takes back the end of a task's agent, so that the task can have a driver again. */
export function reopenAgent(agent: MutableAgentFacts): void {
  update(agent, { state: 'queued', outcome: undefined, lastEnd: undefined });
}

export function retryAgent(agent: MutableAgentFacts, record: RecordOf<'task.retried'>): void {
  const { model = agent.model, effort = agent.effort } = record;
  reopenAgent(agent);
  update(agent, {
    model,
    effort,
    runSince: undefined,
    retries: 0,
    unread: agent.unread.filter(({ from }) => from === USER),
  });
  if (!record.keepsTranscript) agent.externalSession = undefined;
  agent.turns.sinceAssigned = 0;
  agent.calls.clear();
}
