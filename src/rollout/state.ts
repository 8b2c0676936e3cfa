import { isWithin, parentOf, USER, type Address } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { textOf, type Effort } from '../core/messages.ts';
import type { AgentState, Outcome } from '../core/outcome.ts';
import { addUsage, NO_USAGE, type Usage } from '../core/usage.ts';
import type { EntryOf, RecordOf, RolloutRecord, TaskStatus } from './records.ts';

export interface AgentFacts {
  address: Address;
  role: string;
  model: string | null;
  effort?: Effort;
  prefix?: string;
  paused: boolean;
  state: AgentState;
  /** 0 is the main thread. Null until it first runs. */
  thread: number | null;
  folder?: string;
  /** Why it was restarted, each time. */
  restarts: string[];
  usage: Usage;
  /** Its own, and that of all below it. */
  subtreeUsage: Usage;
  /** Its model calls. Only the user, its parent and myco can assign, so agents that mail each other still run out. */
  turns: { total: number; sinceAssigned: number };
  /** What the user has said to it since its assignment. */
  steering: { seq: number; text: string; read: boolean }[];
  toolCalls: number;
  /** The tool calls under way, in a few words each, by call id. */
  actions: Map<string, string>;
  unread: RecordOf<'mail'>[];
  outcome?: Outcome;
  spawnedAt: number;
  endedAt?: number;
}

export interface TaskFacts {
  address: Address;
  id: string;
  title: string;
  status: TaskStatus;
  /** Whether this session set out to run it. */
  open: boolean;
  /** Set while it runs. */
  phase?: EntryOf<'task.phase'>['phase'];
  after: string[];
  attempts: number;
  summary?: string;
  commit?: string;
  empty?: boolean;
  branch?: string;
  error?: ErrorInfo;
  startedAt?: number;
  endedAt?: number;
}

export interface ApprovalFacts {
  request: RecordOf<'approval.requested'>;
  decision?: RecordOf<'approval.decided'>;
}

/** All that is known of a session, as a fold over its records. A live session and a replay use the same one. */
export class SessionState {
  header: RecordOf<'session'> | undefined;
  ending: RecordOf<'session.ended'> | undefined;
  usage = NO_USAGE;
  lastTime = 0;
  readonly prefixes = new Map<string, EntryOf<'prefix'>>();
  readonly agents = new Map<Address, AgentFacts>();
  /** The agents that the user has steered. */
  readonly steered = new Set<AgentFacts>();
  readonly tasks = new Map<Address, TaskFacts>();
  /** Why each host was restarted, each time. */
  readonly hostRestarts = new Map<string, string[]>();
  readonly approvals = new Map<string, ApprovalFacts>();

  agent(address: Address): AgentFacts {
    return known(this.agents, address);
  }

  task(address: Address): TaskFacts {
    return known(this.tasks, address);
  }

  prefix(id: string): EntryOf<'prefix'> {
    return known(this.prefixes, id);
  }

  apply(record: RolloutRecord): void {
    const { time } = record;
    this.lastTime = time;
    switch (record.type) {
      case 'session':
        this.header = record;
        break;
      case 'session.ended':
        this.ending = record;
        break;
      case 'prefix':
        this.prefixes.set(record.id, record);
        break;

      case 'agent.spawned':
        this.agents.set(record.agent, newAgent(record, this.agents.get(parentOf(record.agent) ?? '')));
        break;
      case 'agent.started':
        update(this.agent(record.agent), { thread: record.thread, folder: record.folder });
        break;
      case 'agent.restarted':
        this.agent(record.agent).restarts.push(record.reason);
        update(this.agent(record.agent), { state: 'queued', actions: new Map() });
        break;
      case 'host.restarted':
        this.hostRestarts.set(record.host, [...(this.hostRestarts.get(record.host) ?? []), record.reason]);
        break;
      case 'agent.state':
        update(this.agent(record.agent), { state: record.state, outcome: undefined, endedAt: undefined });
        break;
      case 'agent.paused':
        for (const agent of this.agents.values())
          if (isWithin(agent.address, record.agent)) agent.paused = record.paused;
        break;
      case 'agent.ended': {
        const { outcome } = record;
        update(this.agent(record.agent), { state: outcome.status, outcome, endedAt: time, actions: new Map() });
        break;
      }

      case 'mail':
        receive(this.agent(record.to), record);
        if (this.agent(record.to).steering.length > 0) this.steered.add(this.agent(record.to));
        break;
      case 'prompt':
        markRead(this.agent(record.agent), new Set(record.mail));
        break;
      case 'reply':
        this.#spend(record.agent, record.usage);
        break;
      case 'tool.intent':
        this.agent(record.agent).toolCalls++;
        this.agent(record.agent).actions.set(record.callId, record.action);
        break;
      case 'tool.result':
        this.agent(record.agent).actions.delete(record.callId);
        break;

      case 'approval.requested':
        this.approvals.set(record.id, { request: record });
        break;
      case 'approval.decided':
        known(this.approvals, record.id).decision = record;
        break;

      case 'plan.started':
        for (const { task: address, id, title, after, state } of record.tasks) {
          const status = state === 'done' ? 'done' : 'pending';
          this.tasks.set(address, { address, id, title, after, status, open: state === 'open', attempts: 0 });
        }
        break;
      case 'task.started':
        this.task(record.task).startedAt = time;
        break;
      case 'task.phase':
        update(this.task(record.task), { phase: record.phase, attempts: record.attempt });
        break;
      case 'task.ended': {
        const { status, summary, commit, empty, branch, error } = record;
        update(this.task(record.task), {
          status,
          summary,
          commit,
          empty,
          branch,
          error,
          phase: undefined,
          endedAt: time,
        });
        break;
      }

      case 'agent.retry':
      case 'task.returned':
      case 'check':
      case 'plan.ended':
      case 'notice':
        break;
    }
  }

  #spend(address: Address, usage: Usage): void {
    const agent = this.agent(address);
    agent.turns.total++;
    agent.turns.sinceAssigned++;
    agent.usage = addUsage(agent.usage, usage);
    this.usage = addUsage(this.usage, usage);
    for (let at: Address | null = address; at !== null; at = parentOf(at)) {
      this.agent(at).subtreeUsage = addUsage(this.agent(at).subtreeUsage, usage);
    }
  }
}

function receive(agent: AgentFacts, mail: RecordOf<'mail'>): void {
  const { seq, from, kind } = mail;
  agent.unread.push(mail);
  if (kind === 'message' && from === USER) agent.steering.push({ seq, text: textOf(mail.content), read: false });
}

function markRead(agent: AgentFacts, seqs: Set<number>): void {
  const assigns = ({ seq, kind, from }: RecordOf<'mail'>): boolean =>
    seqs.has(seq) && (kind === 'assignment' || from === USER || from === parentOf(agent.address));
  if (agent.unread.some(assigns)) agent.turns.sinceAssigned = 0;
  agent.unread = agent.unread.filter(({ seq }) => !seqs.has(seq));
  for (const steer of agent.steering) steer.read ||= seqs.has(steer.seq);
}

function newAgent(
  { agent, role, model, effort, prefix, time }: RecordOf<'agent.spawned'>,
  parent?: AgentFacts,
): AgentFacts {
  return {
    address: agent,
    role,
    model,
    effort,
    prefix,
    state: 'queued',
    thread: null,
    restarts: [],
    paused: parent?.paused ?? false,
    usage: NO_USAGE,
    subtreeUsage: NO_USAGE,
    turns: { total: 0, sinceAssigned: 0 },
    steering: [],
    toolCalls: 0,
    actions: new Map(),
    unread: [],
    spawnedAt: time,
  };
}

function update<Facts extends object>(facts: Facts, changes: Partial<Facts>): void {
  Object.assign(facts, changes);
}

function known<Facts>(facts: Map<string, Facts>, key: string): Facts {
  const found = facts.get(key);
  if (found) return found;
  throw new MycoError('RolloutUnreadable', `A record speaks of ${key}, which no earlier record introduces.`);
}
