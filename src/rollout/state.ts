import { isWithin, MYCO, parentOf, ROOT, type Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import { addUsage, NO_USAGE, type Usage } from '../core/usage.ts';
import {
  approvalKey,
  countTurn,
  endAssignment,
  markRead,
  newAgentFacts,
  noteExternalUsage,
  receiveMail,
  withdrawMail,
  reopenAgent,
  retryAgent,
  type AgentFacts,
  type MutableAgentFacts,
  type ApprovalFacts,
} from './agent-facts.ts';
import { textOf } from '../core/messages.ts';
import { noteReportCall, noteWords, type ReportFacts } from './evidence-facts.ts';
import { known, update, type ReadonlyFacts } from './facts-helpers.ts';
import { noteAssignment, PlanRecords } from './plan-facts.ts';
import { applyToPullRequest, type PullRequestFacts } from './pull-request-records.ts';
import type { EntryOf, Meta, RecordOf, RolloutRecord, SessionSettings } from './records.ts';

export interface HostFacts {
  status: 'idle' | 'up' | 'down';
  hasBeenUp?: boolean;
  /** Why the host is down. */
  error?: ErrorInfo;
  /** The reason for each restart. */
  restarts: string[];
}

/** All that is known of a session. It is read-only, since only a record may change it. */
export interface SessionState extends ReadonlyFacts<Omit<SessionFold, 'apply' | 'agents' | 'agent' | 'task'>> {
  readonly agents: ReadonlyMap<Address, AgentFacts>;
  agent(address: Address): AgentFacts;
  task(address: Address): Readonly<ReturnType<SessionFold['task']>>;
}

/** Builds a session's state from its records, in the same way for a live session and for a replay. */
export class SessionFold extends PlanRecords {
  header: RecordOf<'session'> | undefined;
  terms: SessionSettings = {};
  meta: Meta = { title: '', pullRequests: [], worktrees: [] };
  /** Unset again when the session is resumed. */
  ending: RecordOf<'session.ended'> | undefined;
  usage = NO_USAGE;
  /** The sum of the costs that are known. The cost in `usage` is null once any is not. */
  spentUsd = 0;
  lastSeq = 0;
  lastTime = 0;
  /** How many agents were spawned by models. */
  spawnCount = 0;
  readonly prefixes = new Map<string, EntryOf<'prefix'>>();
  readonly agents = new Map<Address, MutableAgentFacts>();
  /** The agents that the user has steered. */
  readonly steered = new Set<AgentFacts>();
  /** The remote hosts that have been called, and the local host if it has been restarted. */
  readonly hosts = new Map<string, HostFacts>();
  readonly approvals = new Map<string, ApprovalFacts>();
  /** What the session is waiting for, by subject. */
  readonly outages = new Map<string, RecordOf<'outage.began'>>();
  /** The models that have given a reply. */
  readonly answeredModels = new Set<string>();
  /** Set once the fleet has finished: the `seq` of the `fleet.ended` record, and the tasks that existed by then. */
  fleetEnd: { seq: number; tasks: Set<Address> } | undefined;
  readonly pullRequest: PullRequestFacts = { replies: new Map() };
  /** Each model that has been the session's default. */
  readonly #ownModels = new Set<string | undefined>();

  agent(address: Address): MutableAgentFacts {
    return known(this.agents, address);
  }

  prefix(id: string): EntryOf<'prefix'> {
    return known(this.prefixes, id);
  }

  /** Maps a model that was once the session's default to `own`, the present default. Any other name is returned unchanged. */
  modelInPlaceOf(name: string, own = this.terms.model): string {
    return this.#ownModels.has(name) ? (own ?? name) : name;
  }

  /** Whether an agent works for a plan from a file. A child in a worktree is recorded as a plan too, and does not count. */
  isInPlan(address: Address): boolean {
    return [...this.#selfAndAncestors(address)].some((agent) => this.plans.get(agent.address)?.started.file);
  }

  /** The requests for approval that the user can still answer. */
  pendingApprovals(): ApprovalFacts[] {
    return [...this.approvals.values()].filter(
      ({ request, decision }) =>
        !decision && request.waits && this.agent(request.agent).approvals.has(approvalKey(request)),
    );
  }

  apply(record: RolloutRecord): void {
    this.lastSeq = record.seq;
    this.lastTime = record.time;
    switch (record.type) {
      case 'session':
        this.header = record;
        this.meta.title = record.title;
        this.#applySettings(record.terms);
        break;
      case 'session.resumed':
        this.ending = undefined;
        this.outages.clear();
        for (const agent of this.agents.values()) if (!agent.outcome) agent.state = 'queued';
        for (const host of this.hosts.values()) update(host, { status: 'idle', error: undefined });
        this.#applySettings(record.terms);
        break;
      case 'fleet.ended':
        this.fleetEnd = { seq: record.seq, tasks: new Set(this.tasks.keys()) };
        break;
      case 'session.retuned':
        update(this.agent(ROOT), { model: record.terms.model ?? null, effort: record.terms.effort });
        this.terms = record.terms;
        this.#ownModels.add(record.terms.model);
        break;
      case 'session.drafted':
        this.#count(ROOT, record.usage);
        this.agent(ROOT).chargedUsd += record.usage.costUsd ?? 0;
        break;
      case 'meta':
        this.#applyMeta(record);
        break;
      case 'session.ended':
        this.ending = record;
        break;
      case 'prefix':
        this.prefixes.set(record.id, record);
        break;

      case 'agent.spawned': {
        const [parent, earlier] = [this.agents.get(parentOf(record.agent) ?? ''), this.agents.get(record.agent)];
        // An agent is spawned again if its task is edited, or moves from a fleet. It keeps its mail, and what it has spent.
        if (earlier) update(earlier, { spawned: record, model: record.model, effort: record.effort });
        else this.agents.set(record.agent, newAgentFacts(record, parent?.paused ?? false));
        const call = parent?.calls.get(record.callId ?? '');
        if (call) this.#markCarriedOut(call, record.agent, true);
        if (parent && record.isReviewer) this.noteReviewer(parent.address, record.agent);
        break;
      }
      case 'agent.started':
        update(this.agent(record.agent), { thread: record.thread, host: record.host });
        this.agent(record.agent).runSince ??= record.seq;
        break;
      case 'agent.restarted':
        this.agent(record.agent).restarts.push(record.reason);
        this.agent(record.agent).state = 'queued';
        break;
      case 'host.restarted':
        this.#host(record.host).restarts.push(record.reason);
        break;
      case 'host.status':
        update(this.#host(record.host), { status: record.error ? 'down' : 'up', error: record.error });
        this.#host(record.host).hasBeenUp ||= !record.error;
        break;
      case 'job.started':
        this.agent(record.agent).jobs.set(record.id, record);
        if (record.kind === 'job') this.agent(record.agent).jobCount++;
        break;
      case 'job.ended':
        this.agent(record.agent).jobs.delete(record.id);
        break;
      case 'agent.state':
        update(this.agent(record.agent), { state: record.state, outcome: undefined });
        break;
      case 'agent.paused':
        for (const agent of this.agents.values())
          if (isWithin(agent.address, record.agent)) agent.paused = record.paused;
        break;
      case 'agent.ended':
        endAssignment(this.agent(record.agent), record);
        break;

      case 'mail':
        this.#applyMail(record);
        break;
      case 'mail.withdrawn':
        withdrawMail(this.agent(record.agent), record.mail);
        break;
      case 'prompt':
        markRead(this.agent(record.agent), new Set(record.mail));
        break;
      case 'request.reserved':
        this.agent(record.agent).reservedUsd = record.usd;
        for (const payer of this.#selfAndAncestors(record.agent)) payer.chargedUsd += record.usd;
        break;
      case 'request.released':
        this.#settle(record.agent, 0);
        break;
      case 'agent.retry':
        if (record.error.code !== 'RateLimited') this.agent(record.agent).retries++;
        break;
      case 'reply': {
        const reports = this.#reportsOf(record.agent);
        if (reports) noteWords(reports, textOf(record.parts));
        countTurn(this.agent(record.agent), record.usage);
        this.answeredModels.add(record.model);
        this.#spend(record.agent, record.usage, record.model);
        break;
      }
      case 'summarised':
        this.#spend(record.agent, record.usage);
        break;
      case 'external.session':
        this.agent(record.agent).externalSession = record;
        break;
      case 'external.usage':
        noteExternalUsage(this.agent(record.agent), record);
        this.#spend(record.agent, record.usage);
        break;
      case 'compacted':
        this.agent(record.agent).contextTokens = record.tokens;
        this.agent(record.agent).compactions++;
        break;
      case 'tool.intent': {
        const reports = this.#reportsOf(record.agent);
        if (reports) reports.hasActed = true;
        this.agent(record.agent).toolCalls++;
        this.agent(record.agent).calls.set(record.callId, { tool: record.tool, action: record.action });
        break;
      }
      case 'tool.result': {
        const reports = this.#reportsOf(record.agent);
        if (reports && record.outcome) noteReportCall(reports, record.outcome);
        this.agent(record.agent).calls.delete(record.callId);
        this.agent(record.agent).approvals.delete(record.callId);
        break;
      }

      case 'approval.requested': {
        const approval = { request: record };
        this.approvals.set(record.id, approval);
        this.agent(record.agent).approvals.set(approvalKey(record), approval);
        break;
      }
      case 'approval.decided':
        known(this.approvals, record.id).decision = record;
        break;

      case 'task.phase':
        if (record.phase === 'gate') this.agent(record.task).runSince = undefined;
        this.applyToPlans(record);
        break;
      case 'plan.advanced':
        for (const task of record.takenBack ?? []) reopenAgent(this.agent(task));
        this.applyToPlans(record);
        break;
      case 'plan.changed':
        for (const { listing } of record.put)
          if (this.agents.has(listing.task) && !this.tasks.get(listing.task)?.ending)
            reopenAgent(this.agent(listing.task));
        this.applyToPlans(record);
        break;
      case 'task.asked':
        this.agent(record.task).runSince = undefined;
        this.applyToPlans(record);
        break;
      case 'task.retried':
        retryAgent(this.agent(record.task), { ...record, model: record.model ?? this.#ownModelFor(record) });
        this.applyToPlans(record);
        break;
      case 'outage.began':
        this.outages.set(record.subject, record);
        break;
      case 'outage.ended':
        this.outages.delete(record.subject);
        break;
      case 'pr.pushing':
      case 'pr.published':
      case 'pr.replying':
      case 'pr.replied':
        applyToPullRequest(this.pullRequest, record);
        break;
      case 'notice':
        break;
      default:
        this.applyToPlans(record);
    }
  }

  /** The reports of the task that an agent works on. What the agent says once its task has ended is no part of them. */
  #reportsOf(agent: Address): ReportFacts | undefined {
    const task = this.tasks.get(agent);
    return task?.ending ? undefined : task?.reports;
  }

  /**
   * The task's own model, if this retry goes back to it. A model that the user named for an earlier retry lasts only until the
   * user's next retry with a new transcript.
   */
  #ownModelFor({ task, cause, keepsTranscript }: RecordOf<'task.retried'>): string | undefined {
    const escalated = this.task(task).retries.findLast((each) => each.cause === 'escalate');
    const own = escalated?.model ?? this.agent(task).spawned.model;
    return own && cause === 'user' && !keepsTranscript ? this.modelInPlaceOf(own) : undefined;
  }

  #applyMeta(record: RecordOf<'meta'>): void {
    const { title = this.meta.title, pullRequests = this.meta.pullRequests, worktrees = this.meta.worktrees } = record;
    this.meta = { title, pullRequests, worktrees };
    if (record.scratchpad !== undefined) this.agent(record.agent).scratchpad = record.scratchpad;
  }

  #host(name: string): HostFacts {
    const host = this.hosts.get(name) ?? { status: 'up', restarts: [] };
    this.hosts.set(name, host);
    return host;
  }

  #applySettings(terms: SessionSettings): void {
    for (const agent of this.agents.values()) {
      const model = agent.model && this.modelInPlaceOf(agent.model, terms.model);
      if (model !== agent.model || terms.effort !== this.terms.effort) update(agent, { model, effort: terms.effort });
    }
    this.terms = terms;
    this.#ownModels.add(terms.model);
  }

  #applyMail(mail: RecordOf<'mail'>): void {
    const { from, to, kind, callId } = mail;
    const [sender, reader, task] = [this.agents.get(from), this.agent(to), this.tasks.get(to)];
    receiveMail(reader, mail);
    const call = sender?.calls.get(callId ?? '');
    if (call) this.#markCarriedOut(call, to, kind === 'assignment');
    if (reader.steering.length > 0) this.steered.add(reader);
    if (sender && kind === 'outcome') sender.unsentOutcome = undefined;
    if (task && from === MYCO && kind === 'assignment') noteAssignment(task);
  }

  #markCarriedOut(call: { reached?: Address }, reached: Address, isSpawn: boolean): void {
    call.reached = reached;
    if (isSpawn) this.spawnCount++;
  }

  #spend(address: Address, usage: Usage, model?: string): void {
    this.#count(address, usage, model);
    this.#settle(address, usage.costUsd ?? this.agent(address).reservedUsd);
  }

  #count(address: Address, usage: Usage, model = this.agent(address).model): void {
    const agent = this.agent(address);
    agent.usage = addUsage(agent.usage, usage);
    if (model) agent.usageByModel.set(model, addUsage(agent.usageByModel.get(model) ?? NO_USAGE, usage));
    this.usage = addUsage(this.usage, usage);
    this.spentUsd += usage.costUsd ?? 0;
    for (const above of this.#selfAndAncestors(address)) above.subtreeUsage = addUsage(above.subtreeUsage, usage);
  }

  #settle(address: Address, costUsd: number): void {
    const agent = this.agent(address);
    for (const payer of this.#selfAndAncestors(address)) payer.chargedUsd += costUsd - agent.reservedUsd;
    agent.reservedUsd = 0;
  }

  *#selfAndAncestors(address: Address): Generator<MutableAgentFacts> {
    for (let at: Address | null = address; at !== null; at = parentOf(at)) yield this.agent(at);
  }
}
