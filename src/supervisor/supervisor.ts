import { HOST_TOOLS, type Role } from '../context/roles.ts';
import { onAbort, sharedController } from '../core/abort.ts';
import { MYCO, parentOf, type Address } from '../core/address.ts';
import { failure, fallBackTo, MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { endedBy, withAfterword, type AgentState, type Outcome } from '../core/outcome.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import type { WorkFolder } from '../tools/tool.ts';
import type { HostTools } from '../tool-runtime/host-tools.ts';
import type { Hooks } from '../tool-runtime/hooks.ts';
import { compactAtRest, runSupervised, type RestartDeps } from './restart.ts';
import { describeOutcome, outcomeMail } from './status-text.ts';
import { ancestorsOf, descendantsOf, newLiveAgent, readsMail, AgentRegistry, type LiveAgent } from './registry.ts';
import { placeOf } from '../tool-runtime/caller.ts';
import { Slots } from '../limits/slots.ts';
import type { SpawnInfo } from '../workers/builtin/spec.ts';

const MOST_OBJECTIONS = 3;

export interface SupervisorDeps extends RestartDeps {
  concurrency: number;
  mailboxes: Mailboxes;
  hostTools: HostTools;
  hooks: Hooks;
}

export interface AgentOptions extends SpawnInfo {
  address: Address;
  role: Role;
  model?: Model;
  hasOwnPlace?: boolean;
  /** Those that it is granted, besides the one that it works on. */
  hosts?: string[];
  /** The default is its parent's. */
  priority?: number;
}

/** One piece of work of one agent, from being given it to its outcome. It may take several runs of the machine. */
export interface Assignment {
  /** Aborts when the agent is cancelled. */
  signal: AbortSignal;
  /** Stops all below it, records the outcome and frees its slot. Unless `quietly`, its parent is told. */
  end: (outcome: Outcome, options?: { quietly: boolean }) => Promise<void>;
}

/** Owns the life of every agent of a session: puts it on record, runs it, wakes it, pauses it and ends it. */
export class Supervisor {
  readonly registry = new AgentRegistry();
  readonly slots: Slots;
  readonly #assignments = new Map<LiveAgent, Assignment>();
  #closed = false;
  /** Why the session was stopped, if it was. */
  #stoppedBy: MycoError | undefined;

  constructor(private readonly deps: SupervisorDeps) {
    this.slots = new Slots(deps.concurrency);
    deps.hostTools.onMail = (mail) => this.tell(mail);
  }

  /** From now on the agent is in the tree, and has a mailbox. One that a resumed session has brought back stays as it is. */
  register({ address, role, model, hasOwnPlace = false, hosts = [], priority, ...origin }: AgentOptions): LiveAgent {
    if (this.registry.has(address)) return this.registry.get(address);
    if (this.#stoppedBy) throw this.#stoppedBy;
    const above = parentOf(address);
    const parent = above === null ? undefined : this.registry.get(above);
    // No agent can do through a child what it may not do itself.
    const lacks = (tool: string): boolean =>
      role.readOnly.includes(tool) || (model !== undefined && !role.tools.includes(tool));
    const readOnly = HOST_TOOLS.filter((tool) => lacks(tool) || parent?.readOnly.includes(tool));
    const rank = priority ?? (parent?.parent ? parent.priority : 0);
    const agent = newLiveAgent({
      address,
      parent,
      role,
      model,
      readOnly,
      priority: rank,
      hasOwnPlace,
      hosts,
      place: origin.place,
    });
    this.deps.specs.record(agent, origin);
    this.registry.add(agent);
    return agent;
  }

  /** Sets the folder that the agent works in, or takes it away. */
  setWorkFolder(agent: LiveAgent, place: WorkFolder | undefined): void {
    agent.place = place;
  }

  /** Names the tasks that must end before the agent's own can start, so that a deadlock through them is found. */
  setBlockedBy(agent: LiveAgent, blockedBy: Address[]): void {
    agent.blockedBy = blockedBy;
  }

  setRunningPlan(agent: LiveAgent, isRunningPlan: boolean): void {
    agent.isRunningPlan = isRunningPlan;
  }

  /** Gives the supervisor the way to stop the clock of the task's time limit. */
  setHoldClock(agent: LiveAgent, holdClock: LiveAgent['holdClock']): void {
    agent.holdClock = holdClock;
  }

  /** Records the state of an agent whose worker is not running, such as `idle` during a gate. */
  recordState(address: Address, state: AgentState): void {
    this.deps.rollout.appendNoWait({ type: 'agent.state', agent: address, state });
  }

  /** Stops or restarts the clocks of the agent's task and of every task above it. */
  holdDeadlines(agent: LiveAgent, held: boolean): void {
    for (const each of [agent, ...ancestorsOf(agent)]) each.holdClock?.(`request of ${agent.address}`, held);
  }

  /** An agent has one engagement at a time, so this gives the one that it has, if any. */
  beginAssignment(agent: LiveAgent): Assignment {
    const current = this.#assignments.get(agent);
    if (current) return current;
    agent.assignment = sharedController();
    if (this.#stoppedBy) agent.assignment.abort(this.#stoppedBy);
    for (const ancestor of ancestorsOf(agent)) ancestor.assignedBelow++;
    let ended: Promise<void> | undefined;
    const assignment: Assignment = {
      signal: agent.assignment.signal,
      end: (outcome, options) => (ended ??= this.#end(agent, outcome, options?.quietly ?? false)),
    };
    this.#assignments.set(agent, assignment);
    return assignment;
  }

  /** Engages an agent for `work`, in the background, and ends it with whatever comes of that. */
  runInBackground(agent: LiveAgent, work: (signal: AbortSignal) => Promise<Outcome>): void {
    const { signal, end } = this.beginAssignment(agent);
    work(signal)
      .catch((error: unknown) => endedBy(MycoError.from(error).toJSON()))
      .then(end)
      .catch(this.deps.onFault);
  }

  /** Resolves when the agent is not paused and holds a slot, or when `signal` aborts. */
  async awaitTurn(agent: LiveAgent, signal: AbortSignal): Promise<void> {
    const facts = this.deps.rollout.state.agent(agent.address);
    do {
      if (facts.paused) {
        this.slots.release(agent.address);
        await this.unpaused(agent, signal);
      }
      await this.takeSlot(agent, signal);
    } while (facts.paused && !signal.aborted);
  }

  unpaused({ address }: LiveAgent, signal?: AbortSignal): Promise<void> {
    return this.registry.until(() => !this.deps.rollout.state.agent(address).paused, signal);
  }

  takeSlot(agent: LiveAgent, signal?: AbortSignal): Promise<void> {
    const taken = this.slots.take(agent.address, agent.priority, signal);
    this.#hurryIfSteered(agent);
    return taken;
  }

  /** Runs an engaged agent's machine on its unread mail, until that ends. Its slot stays held. */
  async run(agent: LiveAgent, signal: AbortSignal): Promise<Outcome> {
    const { hostTools } = this.deps;
    const unhook = onAbort(signal, () => void (agent.isChatRoot || hostTools.stop(agent)));
    const outcome = await this.#runPastHooks(agent, signal);
    unhook();
    if (!agent.isChatRoot) await Promise.all([this.stopBelow(agent), hostTools.release(agent)]);
    return outcome;
  }

  /** A hook can send back an agent that says that it is done, but not for ever. */
  async #runPastHooks(agent: LiveAgent, signal: AbortSignal): Promise<Outcome> {
    const { hooks, mailboxes } = this.deps;
    const cancelled = (): Outcome => endedBy(MycoError.from(signal.reason).toJSON());
    for (let objections = 0; ; objections++) {
      const own = await runSupervised(agent, this.deps, signal);
      const outcome = own.status !== 'done' && signal.aborted ? cancelled() : own;
      const objection = this.#stoppedBy
        ? undefined
        : await hooks.agentEnds(agent, outcome, signal.aborted ? undefined : signal);
      if (!objection || outcome.status !== 'done') return outcome;
      if (signal.aborted) return cancelled();
      if (objections === MOST_OBJECTIONS)
        return endedBy(failure('GateFailed', objection, { hint: 'Mend what it objects to, or the hook.' }));
      await mailboxes.put({
        to: agent.address,
        from: MYCO,
        kind: 'message',
        content: text(`You are not done. ${objection}`),
      });
    }
  }

  /** Puts mail in a mailbox, and gets the attention of its owner. Resolves once the mail is durable. */
  deliver(mail: Mail): Promise<unknown> {
    this.#refuseIfFinished();
    const agent = this.registry.get(mail.to);
    const durable = this.deps.mailboxes.put(mail);
    if (mail.interrupt) agent.actor?.send({ type: 'interrupt' });
    if (!agent.assignment && this.wakes(agent, mail)) this.wake(agent);
    this.#hurryIfSteered(agent);
    this.registry.changed();
    return durable;
  }

  /** Compacts an agent that is at rest, which then is as it was. One at work does so before its next model call. */
  async compact(agent: LiveAgent, focus: string | undefined): Promise<void> {
    const facts = this.deps.rollout.state.agent(agent.address);
    const { compactions } = facts;
    while (agent.actor && agent.assignment) {
      const { assignment } = agent;
      agent.actor.compactSoon(focus);
      await this.registry.until(() => agent.assignment !== assignment);
      // Its turn may have needed no more calls.
      if (facts.compactions > compactions || assignment.signal.aborted || !agent.isChatRoot) return;
    }
    const { outcome, isAssigned } = facts;
    if (agent.assignment || !outcome || !isAssigned || !agent.model)
      throw new MycoError('UsageInvalid', `${agent.address} has no conversation to compact just now.`, {
        hint: 'Try again once it has replied.',
      });
    const { signal, end } = this.beginAssignment(agent);
    try {
      await compactAtRest(agent, this.deps, focus, signal);
    } finally {
      // A turn of a chat that was cut off is not cut off a second time.
      await end(
        agent.isChatRoot && outcome.status !== 'done' ? { status: 'done', summary: '', reported: false } : outcome,
        { quietly: true },
      );
    }
  }

  /** Like `deliver`, for mail that no one waits on. A session that has ended drops it. */
  tell(mail: Mail): void {
    if (!this.#closed) this.deliver(mail).catch(fallBackTo(undefined));
  }

  /** Cancels an agent and all below it. Resolves when they have stopped. */
  async cancel(agent: LiveAgent, reason: MycoError): Promise<void> {
    const engaged = [agent, ...descendantsOf(agent)].flatMap((each) =>
      each.assignment ? [[each, each.assignment] as const] : [],
    );
    for (const [, assignment] of engaged) assignment.abort(reason);
    await this.registry.until(() => engaged.every(([each, assignment]) => each.assignment !== assignment));
  }

  async stopBelow(agent: LiveAgent): Promise<void> {
    const reason = new MycoError('Cancelled', `Stopped, because ${agent.address} ended.`);
    while (agent.assignedBelow > 0) await Promise.all(agent.children.map((child) => this.cancel(child, reason)));
  }

  /** A paused agent finishes the model call or the tools that it has begun, and starts nothing more. */
  async setPaused(agent: LiveAgent, paused: boolean): Promise<void> {
    this.#refuseIfFinished();
    const { rollout, mailboxes } = this.deps;
    const recorded = rollout.append({ type: 'agent.paused', agent: agent.address, paused });
    for (const { address, actor } of [agent, ...descendantsOf(agent)]) {
      // Calls that were held by the pause must not run ahead of a correction that came during it.
      const isStale =
        !paused && rollout.state.agent(address).state === 'paused' && mailboxes.hasUnreadSteering(address);
      if (isStale) actor?.send({ type: 'interrupt' });
      actor?.send({ type: paused ? 'pause' : 'unpause' });
    }
    this.registry.changed();
    await recorded;
  }

  /** Resolves when no agent has anything left to do. From then on none can be woken. */
  async finish(): Promise<void> {
    while (this.#assignments.size > 0) await this.registry.until(() => this.#assignments.size === 0);
    this.#closed = true;
  }

  /** Cancels every agent, and any that is engaged later. The rollout is sealed by now, so none of them ends on record. */
  stop(reason: MycoError): void {
    this.#closed = true;
    this.#stoppedBy = reason;
    for (const agent of this.#assignments.keys()) agent.assignment?.abort(reason);
  }

  #refuseIfFinished(): void {
    if (this.#closed)
      throw new MycoError('SessionNotFound', 'The session has ended.', { hint: '`myco tree` shows how.' });
  }

  /** The outcome of a child wakes only a parent that had finished well, and so may have more to say, or the root of a chat. */
  wakes({ address, model, isChatRoot: lingers }: LiveAgent, { kind, status }: Mail): boolean {
    if (!model || kind === 'notice') return false;
    const { state, isAssigned } = this.deps.rollout.state.agent(address);
    return kind !== 'outcome' || (status !== 'cancelled' && (state === 'done' || (lingers === true && isAssigned)));
  }

  /** Whether an agent that has just ended must start again, for a message that came too late for it. */
  hasMissedMail(agent: LiveAgent, outcome: Outcome): boolean {
    const { address, isChatRoot: lingers } = agent;
    // One that crashes for good may never get as far as reading it.
    const crashed = outcome.status === 'failed' && outcome.error.code === 'AgentCrashed';
    if (crashed || outcome.status === 'cancelled' || this.deps.rollout.state.agent(address).turns.total === 0)
      return false;
    return this.deps.mailboxes
      .unread(address)
      .some((mail) => (lingers ? this.wakes(agent, mail) : mail.kind === 'message'));
  }

  /** Runs an agent on its mail, in the background. */
  wake(agent: LiveAgent): void {
    const { rollout, mailboxes } = this.deps;
    const { address } = agent;
    if (rollout.state.agent(address).outcome)
      rollout.appendNoWait({ type: 'agent.state', agent: address, state: 'queued' });
    this.runInBackground(agent, async (signal) => {
      await this.awaitTurn(agent, signal);
      signal.throwIfAborted();
      const { place, isReadOnly } = placeOf(agent);
      const content = text(
        `Your work is over, and your folder is gone. You can read ${place.folder} and answer, but not write.`,
      );
      if (isReadOnly && rollout.state.agent(address).runSince === undefined)
        await mailboxes.put({ to: address, from: MYCO, kind: 'notice', content });
      const outcome = await this.run(agent, signal);
      // It can no longer change how its task ended.
      const { status, error } = rollout.state.tasks.get(address)?.ending ?? {};
      if (!error || outcome.status !== 'done') return outcome;
      return withAfterword({ status: status === 'failed' ? status : 'cancelled', error }, outcome.summary);
    });
  }

  /** The user is not kept waiting behind the queue, except by an agent that has yet to start. */
  #hurryIfSteered({ address }: LiveAgent): void {
    const { rollout, mailboxes } = this.deps;
    if (rollout.state.agent(address).thread !== null && mailboxes.hasUnreadSteering(address)) this.slots.hurry(address);
  }

  async #end(agent: LiveAgent, outcome: Outcome, quietly: boolean): Promise<void> {
    const { address, parent } = agent;
    if (!agent.isChatRoot) await this.stopBelow(agent);

    // All in one step, so that no one sees it ended before its outcome is in its parent's mailbox.
    const wasCancelled = agent.assignment?.signal.aborted;
    agent.assignment = undefined;
    this.#assignments.delete(agent);
    for (const ancestor of ancestorsOf(agent)) ancestor.assignedBelow--;
    const tellsParent = !quietly && parent !== undefined && readsMail(parent);
    const recorded: Promise<unknown>[] = this.#stoppedBy
      ? []
      : [this.deps.rollout.append({ type: 'agent.ended', agent: address, outcome, tellsParent })];
    // This can be what brings on a recess, and so stops the session.
    this.slots.release(address);
    if (!this.#stoppedBy && !wasCancelled && this.hasMissedMail(agent, outcome)) this.wake(agent);
    if (!this.#stoppedBy && tellsParent) recorded.push(this.deliver(outcomeMail(address, parent.address, outcome)));
    // The root of a chat in which nothing has been said yet is not woken to read it, so the user is told.
    if (
      !this.#stoppedBy &&
      tellsParent &&
      parent.isChatRoot &&
      !this.deps.rollout.state.agent(parent.address).isAssigned
    )
      this.deps.rollout.appendNoWait({
        type: 'notice',
        level: 'info',
        message: `${address} is ${outcome.status}.\n${describeOutcome(outcome, 2000)}`,
      });
    this.registry.changed();
    await Promise.all(recorded);
  }
}
