import { parentOf, USER, type Address } from '../core/address.ts';
import { textOf, type Effort } from '../core/messages.ts';
import type { AgentState, Outcome } from '../core/outcome.ts';
import { NO_USAGE, promptTokens, type Usage } from '../core/usage.ts';
import { update } from './facts.ts';
import type { RecordOf } from './records.ts';

export interface AgentFacts {
  address: Address;
  spawned: RecordOf<'agent.spawned'>;
  /** These two are as it was spawned, unless the session was resumed with others. */
  model: string | null;
  effort?: Effort;
  paused: boolean;
  state: AgentState;
  /** 0 is the main thread. Null until it first runs. */
  thread: number | null;
  /** The host that it last ran on, unless that is this machine. */
  host?: string;
  /** Why it was restarted, each time. */
  restarts: string[];
  isAssigned: boolean;
  /** The `seq` at which its machine began the run that it is in the middle of. */
  runSince?: number;

  usage: Usage;
  /** Its own, and that of all below it. */
  subtreeUsage: Usage;
  /** What counts against its budget: the known costs of its subtree, and the reservations that were never settled. */
  chargedUsd: number;
  /** For its last request, until that is settled. */
  reservedUsd: number;
  /** Its model calls. Only the user, its parent and myco can assign, so agents that mail each other still run out. */
  turns: { total: number; sinceAssigned: number };

  /** How often a request has been tried again since its last reply, other than for a rate limit. */
  retries: number;

  /** How full its context window was, at the last count. */
  contextTokens: number;
  compactions: number;
  scratchpad: string;

  toolCalls: number;
  /** The tool calls that have begun and have no result, by id. `reached` is the agent that one has spawned or mailed. */
  calls: Map<string, { tool: string; action: string; reached?: Address }>;
  /** Its jobs and shells that have not ended, by id, and how many jobs it has ever started. */
  jobs: Map<string, RecordOf<'job.started'>>;
  jobCount: number;
  /** Its requests for approval that still matter, by `approvalKey`. */
  approvals: Map<string, ApprovalFacts>;

  unread: RecordOf<'mail'>[];
  /** What the user has said to it since its assignment. */
  steering: { seq: number; text: string; read: boolean }[];

  /** Set while it is at rest. */
  outcome?: Outcome;
  /** Its last end, even if it has been woken since. */
  lastEnd?: { seq: number; time: number };
  /** An outcome that its parent has yet to be sent. */
  unsentOutcome?: Outcome;
}

export interface ApprovalFacts {
  request: RecordOf<'approval.requested'>;
  decision?: RecordOf<'approval.decided'>;
}

/** A command of a plan is no call, and is known by its text. */
export function approvalKey({ callId, action }: { callId?: string; action: string }): string {
  return callId ?? action;
}

export function newAgent(spawned: RecordOf<'agent.spawned'>, parent: AgentFacts | undefined): AgentFacts {
  return {
    address: spawned.agent,
    spawned,
    model: spawned.model,
    effort: spawned.effort,
    paused: parent?.paused ?? false,
    state: 'queued',
    thread: null,
    host: spawned.place?.host,
    restarts: [],
    isAssigned: false,
    usage: NO_USAGE,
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

export function receive(agent: AgentFacts, mail: RecordOf<'mail'>): void {
  const { seq, from, kind } = mail;
  agent.unread.push(mail);
  if (kind === 'assignment') update(agent, { isAssigned: true, runSince: undefined });
  if (kind === 'message' && from === USER)
    agent.steering.push({ seq, text: textOf(mail.content.slice(0, 1)), read: false });
}

export function markRead(agent: AgentFacts, seqs: Set<number>): void {
  const assigns = ({ seq, kind, from }: RecordOf<'mail'>): boolean =>
    seqs.has(seq) && (kind === 'assignment' || from === USER || from === parentOf(agent.address));
  if (agent.unread.some(assigns)) agent.turns.sinceAssigned = 0;
  agent.unread = agent.unread.filter(({ seq }) => !seqs.has(seq));
  for (const steer of agent.steering) steer.read ||= seqs.has(steer.seq);
}

export function countTurn(agent: AgentFacts, usage: Usage): void {
  agent.retries = 0;
  agent.turns.total++;
  agent.turns.sinceAssigned++;
  if (promptTokens(usage) > 0) agent.contextTokens = promptTokens(usage) + usage.outputTokens;
}

export function end(agent: AgentFacts, { outcome, tellsParent, seq, time }: RecordOf<'agent.ended'>): void {
  update(agent, {
    state: outcome.status,
    outcome,
    lastEnd: { seq, time },
    unsentOutcome: tellsParent ? outcome : undefined,
    runSince: undefined,
  });
  agent.calls.clear();
  agent.approvals.clear();
}
