import type { Role } from '../context/roles.ts';
import { onAbort } from '../core/abort.ts';
import { MYCO, parentOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { endedBy } from '../core/outcome.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import type { AgentFacts } from '../rollout/agent-facts.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { outcomeMail } from './reports.ts';
import { newMember, type Member } from './roster.ts';
import type { Delegate } from './spawner.ts';
import type { Supervisor } from './supervisor.ts';

export interface RevivalParts {
  rollout: Rollout;
  mailboxes: Mailboxes;
  supervisor: Supervisor;
  resolveModel: (name: string) => Promise<Model>;
  onFault: (error: unknown) => void;
}

/**
 * Brings back the tree of a resumed session. Every agent that has work left is engaged at once, so that whoever waits for
 * it goes on waiting. It then lies dormant until the place where it works is open again, from the root downwards.
 */
export class Revival {
  /** Each with the way to stop watching for its cancel. */
  readonly #dormant = new Map<Member, () => void>();
  readonly #handedOver = new Set<Member>();
  #delegate: Delegate | undefined;

  constructor(private readonly parts: RevivalParts) {}

  async restore(delegate: () => Promise<Delegate>): Promise<void> {
    const { rollout, mailboxes, supervisor, resolveModel } = this.parts;
    if (rollout.state.plans.size + rollout.state.commissions.size > 0) this.#delegate = await delegate();
    const agents = [...rollout.state.agents.values()].filter((facts) => this.#exists(facts));
    for (const facts of agents) {
      supervisor.roster.add(this.#memberOf(facts, facts.model === null ? undefined : await resolveModel(facts.model)));
    }
    for (const { address, untold, jobs } of agents) {
      if (jobs.size > 0) await this.#tellOfLostJobs(address, [...jobs.keys()]);
      if (untold) await mailboxes.put(outcomeMail(address, parentOf(address) ?? '', untold));
    }
    for (const facts of agents) {
      const member = supervisor.roster.get(facts.address);
      if (this.#hasWorkLeft(member, facts)) this.#engage(member);
    }
  }

  /** Sets a dormant agent going again, unless it is a task, which is its plan's to take up. */
  rouse(member: Member): void {
    const { rollout, supervisor } = this.parts;
    const { address } = member;
    if (!this.#isUndertaken(member)) {
      if (this.adopt(member)) supervisor.wake(member);
      return this.rouseBelow(member);
    }
    const isDelegated =
      rollout.state.commissions.has(address) || rollout.state.plans.get(address)?.started.file === null;
    if (!isDelegated || !this.#dormant.has(member) || this.#handedOver.has(member)) return;
    this.#handedOver.add(member);
    this.#delegate?.resume(member);
  }

  /** For when `member` is in its place again. */
  rouseBelow(member: Member): void {
    if (this.#dormant.size > 0) for (const child of member.children) this.rouse(child);
  }

  /** From now on the caller answers for ending it. Returns whether it was dormant. */
  adopt(member: Member): boolean {
    this.#dormant.get(member)?.();
    return this.#dormant.delete(member);
  }

  async #tellOfLostJobs(agent: Address, ids: string[]): Promise<void> {
    const { rollout, mailboxes } = this.parts;
    const words = `The session was stopped and resumed, so these shells and jobs of yours are gone: ${ids.join(', ')}. Start again those that you need.`;
    const told = mailboxes.put({ to: agent, from: MYCO, kind: 'notice', content: text(words) });
    for (const id of ids) rollout.note({ type: 'job.ended', agent, id });
    await told;
  }

  /** A child whose spawn was cut off before its assignment is spawned afresh, when its parent makes the call again. */
  #exists({ address, model, isAssigned }: AgentFacts): boolean {
    const { tasks, plans, header } = this.parts.rollout.state;
    // The others lived on its workers, and only the landing is left to do.
    if (header?.fleet) return address === ROOT;
    const isOfPlan = tasks.has(address) && plans.get(address)?.started.file !== null;
    return isAssigned || model === null || address === ROOT || isOfPlan;
  }

  #memberOf({ address, spawned }: AgentFacts, model: Model | undefined): Member {
    const { rollout, supervisor } = this.parts;
    const { readOnly, prefix, priority = Infinity, ownPlace = false, hosts = [], place } = spawned;
    // Its role's file may have changed or gone, but all that still matters of it is on record.
    const tools = prefix ? rollout.state.prefix(prefix).tools.map(({ name }) => name) : [];
    const role: Role = { name: spawned.role, description: '', prompt: '', tools, readOnly };
    const above = parentOf(address);
    const parent = above === null ? undefined : supervisor.roster.get(above);
    const member = newMember({ address, parent, role, model, readOnly, priority, hasOwnPlace: ownPlace, hosts, place });
    const plan = rollout.state.plans.get(address);
    member.isRunningPlan = plan !== undefined && plan.started.file !== null && !plan.ending;
    return member;
  }

  #hasWorkLeft(member: Member, { outcome, lastEnd, unread, isAssigned }: AgentFacts): boolean {
    const { supervisor } = this.parts;
    // The root of a chat exists before it has been told anything.
    if (!member.parent && member.model && !isAssigned) return false;
    if (!outcome || !lastEnd) return true;
    const isWoken = unread.some((mail) => mail.seq > lastEnd.seq && supervisor.wakes(member, mail));
    return isWoken || supervisor.hasMissedMail(member, outcome);
  }

  /** Whether myco drives it, as a task or a plan. Once it has ended as one, mail wakes it like any other. */
  #isUndertaken({ address, model, hasOwnPlace }: Member): boolean {
    return (hasOwnPlace || !model) && !this.parts.rollout.state.agent(address).lastEnd;
  }

  #engage(member: Member): void {
    const { rollout, supervisor, onFault } = this.parts;
    const { signal, end } = supervisor.engage(member);
    const cancel = (): void => {
      this.#dormant.delete(member);
      const outcome = endedBy(MycoError.from(signal.reason).toJSON());
      const task = rollout.state.tasks.get(member.address);
      const folder = task?.started?.branch ? task.started.folder : undefined;
      if (task && !task.ending) rollout.note({ type: 'task.ended', task: task.address, ...outcome, folder });
      end(outcome).catch(onFault);
    };
    this.#dormant.set(member, onAbort(signal, cancel));
  }
}
