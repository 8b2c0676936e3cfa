import { HANDS, type Role } from '../context/roles.ts';
import { onAbort, sharedController } from '../core/abort.ts';
import { MYCO, parentOf, type Address } from '../core/address.ts';
import { failure, fallBackTo, MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { endedBy, withAfterword, type Outcome } from '../core/outcome.ts';
import type { Mail } from '../mailbox/envelope.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import type { AllHands } from './hands.ts';
import type { Hooks } from './hooks.ts';
import { compactAtRest, runSupervised, type IncarnationParts } from './incarnations.ts';
import { describeOutcome, outcomeMail } from './reports.ts';
import { ancestorsOf, descendantsOf, newMember, placeOf, readsMail, Roster, type Member } from './roster.ts';
import { Slots } from './slots.ts';
import type { Origin } from './specs.ts';

const MOST_OBJECTIONS = 3;

export interface SupervisorParts extends IncarnationParts {
  concurrency: number;
  mailboxes: Mailboxes;
  hands: AllHands;
  hooks: Hooks;
}

export interface Enlistment extends Origin {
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
export interface Engagement {
  /** Aborts when the agent is cancelled. */
  signal: AbortSignal;
  /** Stops all below it, records the outcome and frees its slot. Unless `quietly`, its parent is told. */
  end: (outcome: Outcome, options?: { quietly: boolean }) => Promise<void>;
}

/** Owns the life of every agent of a session: puts it on record, runs it, wakes it, pauses it and ends it. */
export class Supervisor {
  readonly roster = new Roster();
  readonly slots: Slots;
  readonly #engagements = new Map<Member, Engagement>();
  #closed = false;
  /** Why the session was stopped, if it was. */
  #stoppedBy: MycoError | undefined;

  constructor(private readonly parts: SupervisorParts) {
    this.slots = new Slots(parts.concurrency);
  }

  /** From now on the agent is in the tree, and has a mailbox. One that a resumed session has brought back stays as it is. */
  enlist({ address, role, model, hasOwnPlace = false, hosts = [], priority, ...origin }: Enlistment): Member {
    if (this.roster.has(address)) return this.roster.get(address);
    if (this.#stoppedBy) throw this.#stoppedBy;
    const above = parentOf(address);
    const parent = above === null ? undefined : this.roster.get(above);
    // No agent can do through a child what it may not do itself.
    const lacks = (tool: string): boolean =>
      role.readOnly.includes(tool) || (model !== undefined && !role.tools.includes(tool));
    const readOnly = HANDS.filter((tool) => lacks(tool) || parent?.readOnly.includes(tool));
    const rank = priority ?? (parent?.parent ? parent.priority : 0);
    const member = newMember({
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
    this.parts.specs.record(member, origin);
    this.roster.add(member);
    return member;
  }

  /** An agent has one engagement at a time, so this gives the one that it has, if any. */
  engage(member: Member): Engagement {
    const current = this.#engagements.get(member);
    if (current) return current;
    member.engagement = sharedController();
    if (this.#stoppedBy) member.engagement.abort(this.#stoppedBy);
    for (const ancestor of ancestorsOf(member)) ancestor.engagedBelow++;
    let ended: Promise<void> | undefined;
    const engagement: Engagement = {
      signal: member.engagement.signal,
      end: (outcome, options) => (ended ??= this.#end(member, outcome, options?.quietly ?? false)),
    };
    this.#engagements.set(member, engagement);
    return engagement;
  }

  /** Engages an agent for `work`, in the background, and ends it with whatever comes of that. */
  undertake(member: Member, work: (signal: AbortSignal) => Promise<Outcome>): void {
    const { signal, end } = this.engage(member);
    work(signal)
      .catch((error: unknown) => endedBy(MycoError.from(error).toJSON()))
      .then(end)
      .catch(this.parts.onFault);
  }

  /** Resolves when the agent is not paused and holds a slot, or when `signal` aborts. */
  async admit(member: Member, signal: AbortSignal): Promise<void> {
    const facts = this.parts.rollout.state.agent(member.address);
    do {
      if (facts.paused) {
        this.slots.release(member.address);
        await this.unpaused(member, signal);
      }
      await this.takeSlot(member, signal);
    } while (facts.paused && !signal.aborted);
  }

  unpaused({ address }: Member, signal?: AbortSignal): Promise<void> {
    return this.roster.until(() => !this.parts.rollout.state.agent(address).paused, signal);
  }

  takeSlot(member: Member, signal?: AbortSignal): Promise<void> {
    const taken = this.slots.take(member.address, member.priority, signal);
    this.#hurryIfSteered(member);
    return taken;
  }

  /** Runs an engaged agent's machine on its unread mail, until that ends. Its slot stays held. */
  async run(member: Member, signal: AbortSignal): Promise<Outcome> {
    const { hands } = this.parts;
    const unhook = onAbort(signal, () => void (member.lingers || hands.stop(member)));
    const outcome = await this.#runPastHooks(member, signal);
    unhook();
    if (!member.lingers) await Promise.all([this.stopBelow(member), hands.release(member)]);
    return outcome;
  }

  /** A hook can send back an agent that says that it is done, but not for ever. */
  async #runPastHooks(member: Member, signal: AbortSignal): Promise<Outcome> {
    const { hooks, mailboxes } = this.parts;
    const cancelled = (): Outcome => endedBy(MycoError.from(signal.reason).toJSON());
    for (let objections = 0; ; objections++) {
      const own = await runSupervised(member, this.parts, signal);
      const outcome = own.status !== 'done' && signal.aborted ? cancelled() : own;
      const objection = this.#stoppedBy
        ? undefined
        : await hooks.agentEnds(member, outcome, signal.aborted ? undefined : signal);
      if (!objection || outcome.status !== 'done') return outcome;
      if (signal.aborted) return cancelled();
      if (objections === MOST_OBJECTIONS)
        return endedBy(failure('GateFailed', objection, { hint: 'Mend what it objects to, or the hook.' }));
      await mailboxes.put({
        to: member.address,
        from: MYCO,
        kind: 'message',
        content: text(`You are not done. ${objection}`),
      });
    }
  }

  /** Puts mail in a mailbox, and gets the attention of its owner. Resolves once the mail is durable. */
  deliver(mail: Mail): Promise<unknown> {
    this.#refuseIfFinished();
    const member = this.roster.get(mail.to);
    const durable = this.parts.mailboxes.put(mail);
    if (mail.interrupt) member.actor?.send({ type: 'interrupt' });
    if (!member.engagement && this.wakes(member, mail)) this.wake(member);
    this.#hurryIfSteered(member);
    this.roster.changed();
    return durable;
  }

  /** Compacts an agent that is at rest, which then is as it was. One at work does so before its next model call. */
  async compact(member: Member, focus: string | undefined): Promise<void> {
    const facts = this.parts.rollout.state.agent(member.address);
    const { compactions } = facts;
    while (member.actor && member.engagement) {
      const { engagement } = member;
      member.actor.compactSoon(focus);
      await this.roster.until(() => member.engagement !== engagement);
      // Its turn may have needed no more calls.
      if (facts.compactions > compactions || engagement.signal.aborted || !member.lingers) return;
    }
    const { outcome, isAssigned } = facts;
    if (member.engagement || !outcome || !isAssigned || !member.model)
      throw new MycoError('UsageInvalid', `${member.address} has no conversation to compact just now.`, {
        hint: 'Try again once it has replied.',
      });
    const { signal, end } = this.engage(member);
    try {
      await compactAtRest(member, this.parts, focus, signal);
    } finally {
      // A turn of a chat that was cut off is not cut off a second time.
      await end(
        member.lingers && outcome.status !== 'done' ? { status: 'done', summary: '', reported: false } : outcome,
        { quietly: true },
      );
    }
  }

  /** Like `deliver`, for mail that no one waits on. A session that has ended drops it. */
  tell(mail: Mail): void {
    if (!this.#closed) this.deliver(mail).catch(fallBackTo(undefined));
  }

  /** Cancels an agent and all below it. Resolves when they have stopped. */
  async cancel(member: Member, reason: MycoError): Promise<void> {
    const engaged = [member, ...descendantsOf(member)].flatMap((each) =>
      each.engagement ? [[each, each.engagement] as const] : [],
    );
    for (const [, engagement] of engaged) engagement.abort(reason);
    await this.roster.until(() => engaged.every(([each, engagement]) => each.engagement !== engagement));
  }

  async stopBelow(member: Member): Promise<void> {
    const reason = new MycoError('Cancelled', `Stopped, because ${member.address} ended.`);
    while (member.engagedBelow > 0) await Promise.all(member.children.map((child) => this.cancel(child, reason)));
  }

  /** A paused agent finishes the model call or the tools that it has begun, and starts nothing more. */
  async setPaused(member: Member, paused: boolean): Promise<void> {
    this.#refuseIfFinished();
    const { rollout, mailboxes } = this.parts;
    const recorded = rollout.append({ type: 'agent.paused', agent: member.address, paused });
    for (const { address, actor } of [member, ...descendantsOf(member)]) {
      // Calls that were held by the pause must not run ahead of a correction that came during it.
      const isStale =
        !paused && rollout.state.agent(address).state === 'paused' && mailboxes.hasUnreadSteering(address);
      if (isStale) actor?.send({ type: 'interrupt' });
      actor?.send({ type: paused ? 'pause' : 'unpause' });
    }
    this.roster.changed();
    await recorded;
  }

  /** Resolves when no agent has anything left to do. From then on none can be woken. */
  async finish(): Promise<void> {
    while (this.#engagements.size > 0) await this.roster.until(() => this.#engagements.size === 0);
    this.#closed = true;
  }

  /** Cancels every agent, and any that is engaged later. The rollout is sealed by now, so none of them ends on record. */
  stop(reason: MycoError): void {
    this.#closed = true;
    this.#stoppedBy = reason;
    for (const member of this.#engagements.keys()) member.engagement?.abort(reason);
  }

  #refuseIfFinished(): void {
    if (this.#closed)
      throw new MycoError('SessionNotFound', 'The session has ended.', { hint: '`myco tree` shows how.' });
  }

  /** The outcome of a child wakes only a parent that had finished well, and so may have more to say, or the root of a chat. */
  wakes({ address, model, lingers }: Member, { kind, status }: Mail): boolean {
    if (!model || kind === 'notice') return false;
    const { state, isAssigned } = this.parts.rollout.state.agent(address);
    return kind !== 'outcome' || (status !== 'cancelled' && (state === 'done' || (lingers === true && isAssigned)));
  }

  /** Whether an agent that has just ended must start again, for a message that came too late for it. */
  hasMissedMail(member: Member, outcome: Outcome): boolean {
    const { address, lingers } = member;
    // One that crashes for good may never get as far as reading it.
    const crashed = outcome.status === 'failed' && outcome.error.code === 'AgentCrashed';
    if (crashed || outcome.status === 'cancelled' || this.parts.rollout.state.agent(address).turns.total === 0)
      return false;
    return this.parts.mailboxes
      .unread(address)
      .some((mail) => (lingers ? this.wakes(member, mail) : mail.kind === 'message'));
  }

  /** Runs an agent on its mail, in the background. */
  wake(member: Member): void {
    const { rollout, mailboxes } = this.parts;
    const { address } = member;
    if (rollout.state.agent(address).outcome) rollout.note({ type: 'agent.state', agent: address, state: 'queued' });
    this.undertake(member, async (signal) => {
      await this.admit(member, signal);
      signal.throwIfAborted();
      const { place, isGuest } = placeOf(member);
      const content = text(
        `Your work is over, and your folder is gone. You can read ${place.folder} and answer, but not write.`,
      );
      if (isGuest && rollout.state.agent(address).runSince === undefined)
        await mailboxes.put({ to: address, from: MYCO, kind: 'notice', content });
      const outcome = await this.run(member, signal);
      // It can no longer change how its task ended.
      const { status, error } = rollout.state.tasks.get(address)?.ending ?? {};
      if (!error || outcome.status !== 'done') return outcome;
      return withAfterword({ status: status === 'failed' ? status : 'cancelled', error }, outcome.summary);
    });
  }

  /** The user is not kept waiting behind the queue, except by an agent that has yet to start. */
  #hurryIfSteered({ address }: Member): void {
    const { rollout, mailboxes } = this.parts;
    if (rollout.state.agent(address).thread !== null && mailboxes.hasUnreadSteering(address)) this.slots.hurry(address);
  }

  async #end(member: Member, outcome: Outcome, quietly: boolean): Promise<void> {
    const { address, parent } = member;
    if (!member.lingers) await this.stopBelow(member);

    // All in one step, so that no one sees it ended before its outcome is in its parent's mailbox.
    const wasCancelled = member.engagement?.signal.aborted;
    member.engagement = undefined;
    this.#engagements.delete(member);
    for (const ancestor of ancestorsOf(member)) ancestor.engagedBelow--;
    const tellsParent = !quietly && parent !== undefined && readsMail(parent);
    const recorded: Promise<unknown>[] = this.#stoppedBy
      ? []
      : [this.parts.rollout.append({ type: 'agent.ended', agent: address, outcome, tellsParent })];
    // This can be what brings on a recess, and so stops the session.
    this.slots.release(address);
    if (!this.#stoppedBy && !wasCancelled && this.hasMissedMail(member, outcome)) this.wake(member);
    if (!this.#stoppedBy && tellsParent) recorded.push(this.deliver(outcomeMail(address, parent.address, outcome)));
    // The root of a chat in which nothing has been said yet is not woken to read it, so the user is told.
    if (!this.#stoppedBy && tellsParent && parent.lingers && !this.parts.rollout.state.agent(parent.address).isAssigned)
      this.parts.rollout.note({
        type: 'notice',
        level: 'info',
        message: `${address} is ${outcome.status}.\n${describeOutcome(outcome, 2000)}`,
      });
    this.roster.changed();
    await Promise.all(recorded);
  }
}
