import { HOST_TOOLS, type Role } from '../context/roles.ts';
import { onAbort, sharedController } from '../core/abort.ts';
import { MYCO, type Address } from '../core/address.ts';
import { failure, fallBackTo, MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { endedBy, withLaterRemark, type AgentState, type Outcome } from '../core/outcome.ts';
import type { Slots } from '../limits/slots.ts';
import type { Mail } from '../mailbox/envelope.ts';
import { putNotice } from '../mailbox/mailboxes.ts';
import type { AgentFacts } from '../rollout/agent-facts.ts';
import { resolveWorkFolder } from '../tool-runtime/caller.ts';
import type { HostTools } from '../tool-runtime/host-tools.ts';
import { workerKindOf } from '../workers/worker.ts';
import { recordEnd, recordPause, recordSpawn, recordState } from './agent-records.ts';
import { AgentRegistry, ancestorsOf, descendantsOf, hasWorker, newLiveAgent, readsMail, writable } from './registry.ts';
import type { LiveAgent } from './registry.ts';
import { describeOutcome, outcomeMail } from './status-text.ts';
import { Waits } from './waits.ts';
import { hasMissedMail, isWokenBy } from './wake-rules.ts';
import { WorkerRunner, type WorkerRunnerDeps } from './run-and-restart.ts';

/** How often an `agent_end` hook may send back an agent that says that it is done. */
const MOST_OBJECTIONS = 3;
const LONGEST_SHOWN_OUTCOME = 16_000;

export interface SupervisorDeps extends WorkerRunnerDeps {
  hostTools: Pick<HostTools, 'onMail' | 'jobsOf' | 'stop' | 'release'>;
  slots: Slots;
  /** How long an agent that has ended its turn waits for a job. */
  jobSeconds: number;
}

export interface AgentOptions extends Partial<Pick<LiveAgent, 'model' | 'hasOwnFolder' | 'hosts'>> {
  address: Address;
  role: Role;
  /** The default is the kind that runs the agent's model. With no model there is no worker. */
  workerKind?: string;
  /** The default is the parent's. */
  priority?: number;
  /** Starts the agent with its parent's conversation. */
  fork?: boolean;
  budgetUsd?: number;
  /** The folder of an agent that is spawned onto another host, with no worktree. */
  workFolder?: { host: string; folder: string };
  /** The parent's `orchestrate` call that this agent carries out. */
  callId?: string;
  isReviewer?: boolean;
}

type UpdatableField = 'workFolder' | 'blockedBy' | 'isRunningPlan' | 'holdClock' | 'model' | 'successor' | 'isChatRoot';

/** One piece of work of one agent, from its start to its outcome. The agent's worker may run several times within it. */
export interface Assignment {
  /** Aborts when the agent is cancelled. */
  signal: AbortSignal;
  /** Stops the agents below, records the outcome and frees the slot. The parent is mailed the outcome, unless `quietly`. */
  end: (outcome: Outcome, options?: { quietly: boolean }) => Promise<void>;
}

/** Takes each agent of a session through its assignments: decides when one begins, may run, pauses and ends. */
export class Supervisor {
  readonly registry = new AgentRegistry();
  readonly slots: Slots;
  readonly waits: Waits;
  readonly workers: WorkerRunner;
  readonly #assignments = new Map<LiveAgent, Assignment & { abort: (reason: MycoError) => void }>();
  #closed = false;
  /** Why the session was stopped, if it was. */
  #stoppedBy: MycoError | undefined;

  constructor(private readonly deps: SupervisorDeps) {
    this.slots = deps.slots;
    this.waits = new Waits(this.registry, deps.mailboxes, deps.rollout.state, deps.hostTools, deps.jobSeconds);
    this.workers = new WorkerRunner(this, deps);
    // Mail about a job's end is delivered in the background, and dropped if the session has ended.
    deps.hostTools.onMail = (mail) => void (this.#closed || this.deliver(mail).catch(fallBackTo(undefined)));
  }

  /** Adds an agent to the tree and records it. An agent that a resumed session has restored is returned unchanged. */
  register(options: AgentOptions): LiveAgent {
    if (this.registry.has(options.address)) return this.registry.get(options.address);
    const agent = this.#spawn(options);
    this.registry.add(agent);
    return agent;
  }

  /** Changes what an agent is, while its worker is not running. It keeps its place in the tree, and its mail. */
  respawn(options: AgentOptions): void {
    const { role, model, workerKind, readOnly, hosts } = this.#spawn(options);
    Object.assign(this.registry.get(options.address), { role, model, workerKind, readOnly, hosts });
  }

  #spawn(options: AgentOptions): LiveAgent {
    const { fork, budgetUsd, callId, isReviewer, ...traits } = options;
    const { address, role, model, workerKind = workerKindOf(model) } = traits;
    if (this.#stoppedBy) throw this.#stoppedBy;
    const parent = this.registry.parentOf(address);
    // No agent can do through a child what it may not do itself.
    const lacks = (tool: string): boolean =>
      role.readOnly.includes(tool) || (workerKind !== undefined && !role.tools.includes(tool));
    const readOnly = HOST_TOOLS.filter((tool) => lacks(tool) || parent?.readOnly.includes(tool));
    const { priority = parent?.parent ? parent.priority : 0 } = traits;
    const agent = newLiveAgent({ ...traits, parent, model, workerKind, readOnly, priority });
    const forkOf = fork ? parent?.address : undefined;
    recordSpawn(this.deps.rollout, {
      agent: address,
      role: role.name,
      model: model?.name ?? null,
      ...(hasWorker(agent) && this.workers.backendOf(agent).describe?.(agent, forkOf)),
      readOnly,
      forkOf,
      priority: parent && priority,
      ownPlace: agent.hasOwnFolder || undefined,
      hosts: agent.hosts.length > 0 ? agent.hosts : undefined,
      place: traits.workFolder,
      budgetUsd,
      isReviewer,
      callId,
    });
    return agent;
  }

  /** Sets fields of an agent. This is the only way for code outside `src/supervisor/` to change an agent. */
  update<Field extends UpdatableField>(agent: LiveAgent, changes: Pick<LiveAgent, Field>): void {
    Object.assign(agent, changes);
    if ('model' in changes) writable(agent).workerKind = workerKindOf(agent.model);
  }

  /** Records the state of an agent whose worker is not running, such as `idle` during a task's gate. */
  recordState(address: Address, state: AgentState): void {
    recordState(this.deps.rollout, address, state);
  }

  /** Begins an assignment for the agent, or returns its current one, since an agent has only one at a time. */
  beginAssignment(agent: LiveAgent): Assignment {
    const current = this.#assignments.get(agent);
    if (current) return current;
    const controller = sharedController();
    if (this.#stoppedBy) controller.abort(this.#stoppedBy);
    writable(agent).assignment = controller;
    for (const ancestor of ancestorsOf(agent)) writable(ancestor).assignedBelow++;
    let ended: Promise<void> | undefined;
    const end: Assignment['end'] = (outcome, options) => (ended ??= this.#end(agent, outcome, options?.quietly));
    this.#assignments.set(agent, { signal: controller.signal, end, abort: (reason) => controller.abort(reason) });
    return { signal: controller.signal, end };
  }

  /** Begins an assignment, runs `work`, and ends the assignment with the outcome or the error of `work`. */
  runInBackground(agent: LiveAgent, work: (signal: AbortSignal) => Promise<Outcome>): void {
    const { signal, end } = this.beginAssignment(agent);
    work(signal)
      .catch((error: unknown) => endedBy(MycoError.from(error).toJSON()))
      .then(end)
      .catch(this.deps.onFault);
  }

  /** Resolves when the agent is not paused and holds a slot, or when `signal` aborts. */
  async takeSlotUnlessPaused(agent: LiveAgent, signal: AbortSignal): Promise<void> {
    const facts = this.#factsOf(agent);
    do {
      if (facts.paused) {
        this.slots.release(agent.address);
        await this.unpaused(agent, signal);
      }
      await this.takeSlot(agent, signal);
    } while (facts.paused && !signal.aborted);
  }

  unpaused(agent: LiveAgent, signal?: AbortSignal): Promise<void> {
    return this.registry.until(() => !this.#factsOf(agent).paused, signal);
  }

  takeSlot(agent: LiveAgent, signal?: AbortSignal): Promise<void> {
    const taken = this.slots.take(agent.address, agent.priority, signal);
    this.#hurryIfSteered(agent);
    return taken;
  }

  /** Runs the worker of an agent that has an assignment, until the worker has an outcome. The agent keeps its slot. */
  async run(agent: LiveAgent, signal: AbortSignal): Promise<Outcome> {
    const { hostTools } = this.deps;
    const unhook = onAbort(signal, () => void (agent.isChatRoot || hostTools.stop(agent)));
    const outcome = await this.#runUntilHooksAccept(agent, signal);
    unhook();
    if (!agent.isChatRoot) await Promise.all([this.stopBelow(agent), hostTools.release(agent)]);
    return outcome;
  }

  async #runUntilHooksAccept(agent: LiveAgent, signal: AbortSignal): Promise<Outcome> {
    const { hooks, mailboxes } = this.deps;
    const cancelled = (): Outcome => endedBy(MycoError.from(signal.reason).toJSON());
    for (let objections = 0; ; objections++) {
      const own = await this.workers.run(agent, signal);
      const outcome = own.status !== 'done' && signal.aborted ? cancelled() : own;
      if (this.#stoppedBy) return outcome;
      const objection = await hooks.agentEnds(agent, outcome, objections > 0, signal.aborted ? undefined : signal);
      if (!objection || outcome.status !== 'done') return outcome;
      if (signal.aborted) return cancelled();
      if (objections === MOST_OBJECTIONS)
        return endedBy(failure('GateFailed', objection, { hint: 'Fix what it objects to, or the hook.' }));
      const content = text(`You are not done. ${objection}`);
      await mailboxes.put({ to: agent.address, from: MYCO, kind: 'message', content });
    }
  }

  /** Puts mail in a mailbox, and wakes or interrupts its reader. Resolves when the mail is durable. */
  deliver(mail: Mail): Promise<unknown> {
    this.#refuseIfFinished();
    const agent = this.registry.get(mail.to);
    const durable = this.deps.mailboxes.put(mail);
    if (mail.interrupt) agent.runningWorker?.send({ type: 'interrupt' });
    else agent.runningWorker?.noticeMail?.();
    if (!agent.assignment && isWokenBy(agent, this.#factsOf(agent), mail)) this.wake(agent);
    this.#hurryIfSteered(agent);
    this.registry.changed();
    return durable;
  }

  /** Begins an assignment in which the agent's worker reads its mail. */
  wake(agent: LiveAgent): void {
    const { rollout } = this.deps;
    const { address } = agent;
    const facts = this.#factsOf(agent);
    if (facts.outcome) this.recordState(address, 'queued');
    this.runInBackground(agent, async (signal) => {
      await this.takeSlotUnlessPaused(agent, signal);
      signal.throwIfAborted();
      const { workFolder, isReadOnly } = resolveWorkFolder(agent);
      const notice = `Your work is over, and your folder is gone. You can read ${workFolder.folder} and answer, but not write.`;
      if (isReadOnly && facts.runSince === undefined) await putNotice(rollout, address, notice);
      const outcome = await this.run(agent, signal);
      // An answer to later mail cannot turn a task that failed into a success.
      const { status, error } = rollout.state.tasks.get(address)?.ending ?? {};
      if (!error || outcome.status !== 'done') return outcome;
      return withLaterRemark({ status: status === 'failed' ? status : 'cancelled', error }, outcome.summary);
    });
  }

  /** Compacts an agent's transcript: before its next model call if it is working, and otherwise now, keeping its outcome. */
  async compact(agent: LiveAgent, focus: string | undefined): Promise<void> {
    const facts = this.#factsOf(agent);
    const { compactions } = facts;
    while (agent.runningWorker?.compactSoon && agent.assignment) {
      const { assignment } = agent;
      agent.runningWorker.compactSoon(focus);
      await this.registry.until(() => agent.assignment !== assignment);
      // A turn of a chat may end with no further model call, and then the root is compacted while idle.
      if (facts.compactions > compactions || assignment.signal.aborted || !agent.isChatRoot) return;
    }
    const { outcome, isAssigned } = facts;
    if (agent.assignment || !outcome || !isAssigned || !hasWorker(agent) || !this.workers.backendOf(agent).compact)
      throw new MycoError('UsageInvalid', `${agent.address} has no conversation to compact just now.`, {
        hint: 'Try again once it has replied.',
      });
    const { signal, end } = this.beginAssignment(agent);
    // If a chat's last turn failed or was interrupted, recording that outcome again would show it to the user twice.
    const kept: Outcome =
      agent.isChatRoot && outcome.status !== 'done' ? { status: 'done', summary: '', reported: false } : outcome;
    await this.workers.compact(agent, focus, signal).finally(() => end(kept, { quietly: true }));
  }

  /** Cancels an agent and, unless `alone`, every agent below it. Resolves when they have stopped. */
  async cancel(agent: LiveAgent, reason: MycoError, { alone = false } = {}): Promise<void> {
    const agents = alone ? [agent] : [agent, ...descendantsOf(agent)];
    const working = agents.map((each) => [each, this.#assignments.get(each)] as const).filter(([, own]) => own);
    for (const [, assignment] of working) assignment?.abort(reason);
    await this.registry.until(() => working.every(([each, assignment]) => this.#assignments.get(each) !== assignment));
  }

  async stopBelow(agent: LiveAgent): Promise<void> {
    const reason = new MycoError('Cancelled', `Stopped, because ${agent.address} ended.`);
    while (agent.assignedBelow > 0) await Promise.all(agent.children.map((child) => this.cancel(child, reason)));
  }

  /** Pauses or unpauses an agent and all below it. A paused agent finishes the model call or tools under way, and starts no more. */
  async setPaused(agent: LiveAgent, paused: boolean): Promise<void> {
    this.#refuseIfFinished();
    const { rollout, mailboxes } = this.deps;
    const recorded = recordPause(rollout, agent.address, paused);
    for (const { address, runningWorker } of [agent, ...descendantsOf(agent)]) {
      // Calls that were held by the pause must not run ahead of a steer that came during it.
      const isReleased = !paused && rollout.state.agent(address).state === 'paused';
      if (isReleased && mailboxes.hasUnreadSteering(address)) runningWorker?.send({ type: 'interrupt' });
      runningWorker?.send({ type: paused ? 'pause' : 'unpause' });
    }
    this.registry.changed();
    await recorded;
  }

  /** Resolves when no agent has an assignment. From then on no agent can be woken. */
  async finish(): Promise<void> {
    while (this.#assignments.size > 0) await this.registry.until(() => this.#assignments.size === 0);
    this.#closed = true;
  }

  /** Cancels every assignment, including any that begins later. The rollout is sealed by now, so no end is recorded. */
  stop(reason: MycoError): void {
    this.#closed = true;
    this.#stoppedBy = reason;
    for (const assignment of this.#assignments.values()) assignment.abort(reason);
  }

  #factsOf({ address }: LiveAgent): AgentFacts {
    return this.deps.rollout.state.agent(address);
  }

  #refuseIfFinished(): void {
    if (this.#closed)
      throw new MycoError('SessionNotFound', 'The session has ended.', { hint: '`myco tree` shows how.' });
  }

  /** An agent that the user has steered goes to the front of the queue for slots, unless it has never started. */
  #hurryIfSteered(agent: LiveAgent): void {
    const hasStarted = this.#factsOf(agent).thread !== null;
    if (hasStarted && this.deps.mailboxes.hasUnreadSteering(agent.address)) this.slots.hurry(agent.address);
  }

  async #end(agent: LiveAgent, outcome: Outcome, quietly = false): Promise<void> {
    const { rollout } = this.deps;
    const { address, parent } = agent;
    if (!agent.isChatRoot) await this.stopBelow(agent);

    // Nothing is awaited from here on, so no one sees the agent ended before its outcome is in its parent's mailbox.
    const wasCancelled = agent.assignment?.signal.aborted;
    writable(agent).assignment = undefined;
    this.#assignments.delete(agent);
    for (const ancestor of ancestorsOf(agent)) writable(ancestor).assignedBelow--;
    const tellsParent = !quietly && parent !== undefined && readsMail(parent);
    const recorded: Promise<unknown>[] = this.#stoppedBy ? [] : [recordEnd(rollout, address, outcome, tellsParent)];
    // Releasing the last slot may complete a pending pause, which stops the session.
    this.slots.release(address);
    if (!this.#stoppedBy && !wasCancelled && hasMissedMail(agent, this.#factsOf(agent), outcome)) this.wake(agent);
    if (!this.#stoppedBy && tellsParent) {
      recorded.push(this.deliver(outcomeMail(address, parent.address, outcome)));
      // The root of a chat that has had no prompt is not woken to read the outcome, so the user is shown it.
      if (parent.isChatRoot && !this.#factsOf(parent).isAssigned) {
        const message = `${address} is ${outcome.status}.\n${describeOutcome(outcome, LONGEST_SHOWN_OUTCOME)}`;
        rollout.notify('info', message);
      }
    }
    this.registry.changed();
    await Promise.all(recorded);
  }
}
