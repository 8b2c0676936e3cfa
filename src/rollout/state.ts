import type { Address } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import type { Effort } from '../core/messages.ts';
import type { AgentState, Outcome } from '../core/outcome.ts';
import { addUsage, NO_USAGE, type Usage } from '../core/usage.ts';
import type { EntryOf, RecordOf, RolloutRecord, TaskStatus } from './records.ts';

export interface AgentFacts {
  address: Address;
  role: string;
  model: string | null;
  effort?: Effort;
  prefix: string;
  state: AgentState;
  /** 0 is the main thread. Null until it first runs. */
  thread: number | null;
  folder?: string;
  usage: Usage;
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
  attempts: number;
  summary?: string;
  commit?: string;
  empty?: boolean;
  branch?: string;
  error?: ErrorInfo;
  startedAt?: number;
  endedAt?: number;
}

/** All that is known of a session, as a fold over its records. A live session and a replay use the same one. */
export class SessionState {
  header: RecordOf<'session'> | undefined;
  ending: RecordOf<'session.ended'> | undefined;
  usage = NO_USAGE;
  lastTime = 0;
  readonly prefixes = new Map<string, EntryOf<'prefix'>>();
  readonly agents = new Map<Address, AgentFacts>();
  readonly tasks = new Map<Address, TaskFacts>();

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
        this.agents.set(record.agent, newAgent(record));
        break;
      case 'agent.started':
        update(this.agent(record.agent), { thread: record.thread, folder: record.folder });
        update(this.agent(record.agent), { outcome: undefined, endedAt: undefined });
        break;
      case 'agent.state':
        this.agent(record.agent).state = record.state;
        break;
      case 'agent.ended': {
        const { outcome } = record;
        update(this.agent(record.agent), { state: outcome.status, outcome, endedAt: time, actions: new Map() });
        break;
      }

      case 'mail':
        this.agent(record.to).unread.push(record);
        break;
      case 'prompt': {
        const agent = this.agent(record.agent);
        const read = new Set(record.mail);
        agent.unread = agent.unread.filter((mail) => !read.has(mail.seq));
        break;
      }
      case 'reply': {
        const agent = this.agent(record.agent);
        agent.usage = addUsage(agent.usage, record.usage);
        this.usage = addUsage(this.usage, record.usage);
        break;
      }
      case 'tool.intent':
        this.agent(record.agent).toolCalls++;
        this.agent(record.agent).actions.set(record.callId, record.action);
        break;
      case 'tool.result':
        this.agent(record.agent).actions.delete(record.callId);
        break;

      case 'plan.started':
        for (const { task: address, id, title, state } of record.tasks) {
          const status = state === 'done' ? 'done' : 'pending';
          this.tasks.set(address, { address, id, title, status, open: state === 'open', attempts: 0 });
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
}

function newAgent({ agent, role, model, effort, prefix, time }: RecordOf<'agent.spawned'>): AgentFacts {
  return {
    address: agent,
    role,
    model,
    effort,
    prefix,
    state: 'queued',
    thread: null,
    usage: NO_USAGE,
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
