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
import { outcomeMail } from './status-text.ts';
import { newLiveAgent, type LiveAgent } from './registry.ts';
import type { PlanService } from './spawner.ts';
import type { Supervisor } from './supervisor.ts';

export interface RestorerDeps {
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
export class TreeRestorer {
  /** Each with the way to stop watching for its cancel. */
  readonly #dormant = new Map<LiveAgent, () => void>();
  readonly #handedOver = new Set<LiveAgent>();
  #delegate: PlanService | undefined;

  constructor(private readonly deps: RestorerDeps) {}

  async restore(delegate: () => Promise<PlanService>): Promise<void> {
    const { rollout, mailboxes, supervisor, resolveModel } = this.deps;
    if (rollout.state.plans.size + rollout.state.resolvedPlans.size > 0) this.#delegate = await delegate();
    const agents = [...rollout.state.agents.values()].filter((facts) => this.#exists(facts));
    for (const facts of agents) {
      supervisor.registry.add(
        this.#memberOf(facts, facts.model === null ? undefined : await resolveModel(facts.model)),
      );
    }
    for (const { address, untold, jobs } of agents) {
      if (jobs.size > 0) await this.#tellOfLostJobs(address, [...jobs.keys()]);
      if (untold) await mailboxes.put(outcomeMail(address, parentOf(address) ?? '', untold));
    }
    for (const facts of agents) {
      const agent = supervisor.registry.get(facts.address);
      if (this.#hasWorkLeft(agent, facts)) this.#engage(agent);
    }
  }

  /** Sets a dormant agent going again, unless it is a task, which is its plan's to take up. */
  restart(agent: LiveAgent): void {
    const { rollout, supervisor } = this.deps;
    const { address } = agent;
    if (!this.#isUndertaken(agent)) {
      if (this.claim(agent)) supervisor.wake(agent);
      return this.restartBelow(agent);
    }
    const isDelegated =
      rollout.state.resolvedPlans.has(address) || rollout.state.plans.get(address)?.started.file === null;
    if (!isDelegated || !this.#dormant.has(agent) || this.#handedOver.has(agent)) return;
    this.#handedOver.add(agent);
    this.#delegate?.resume(agent);
  }

  /** For when `member` is in its place again. */
  restartBelow(agent: LiveAgent): void {
    if (this.#dormant.size > 0) for (const child of agent.children) this.restart(child);
  }

  /** From now on the caller answers for ending it. Returns whether it was dormant. */
  claim(agent: LiveAgent): boolean {
    this.#dormant.get(agent)?.();
    return this.#dormant.delete(agent);
  }

  async #tellOfLostJobs(agent: Address, ids: string[]): Promise<void> {
    const { rollout, mailboxes } = this.deps;
    const words = `The session was stopped and resumed, so these shells and jobs of yours are gone: ${ids.join(', ')}. Start again those that you need.`;
    const told = mailboxes.put({ to: agent, from: MYCO, kind: 'notice', content: text(words) });
    for (const id of ids) rollout.appendNoWait({ type: 'job.ended', agent, id });
    await told;
  }

  /** A child whose spawn was cut off before its assignment is spawned afresh, when its parent makes the call again. */
  #exists({ address, model, isAssigned }: AgentFacts): boolean {
    const { tasks, plans, header } = this.deps.rollout.state;
    // The others lived on its workers, and only the landing is left to do.
    if (header?.fleet) return address === ROOT;
    const isOfPlan = tasks.has(address) && plans.get(address)?.started.file !== null;
    return isAssigned || model === null || address === ROOT || isOfPlan;
  }

  #memberOf({ address, spawned }: AgentFacts, model: Model | undefined): LiveAgent {
    const { rollout, supervisor } = this.deps;
    const { readOnly, prefix, priority = Infinity, ownPlace = false, hosts = [], place } = spawned;
    // Its role's file may have changed or gone, but all that still matters of it is on record.
    const tools = prefix ? rollout.state.prefix(prefix).tools.map(({ name }) => name) : [];
    const role: Role = { name: spawned.role, description: '', prompt: '', tools, readOnly };
    const above = parentOf(address);
    const parent = above === null ? undefined : supervisor.registry.get(above);
    const agent = newLiveAgent({
      address,
      parent,
      role,
      model,
      readOnly,
      priority,
      hasOwnPlace: ownPlace,
      hosts,
      place,
    });
    const plan = rollout.state.plans.get(address);
    agent.isRunningPlan = plan !== undefined && plan.started.file !== null && !plan.ending;
    return agent;
  }

  #hasWorkLeft(agent: LiveAgent, { outcome, lastEnd, unread, isAssigned }: AgentFacts): boolean {
    const { supervisor } = this.deps;
    // The root of a chat exists before it has been told anything.
    if (!agent.parent && agent.model && !isAssigned) return false;
    if (!outcome || !lastEnd) return true;
    const isWoken = unread.some((mail) => mail.seq > lastEnd.seq && supervisor.wakes(agent, mail));
    return isWoken || supervisor.hasMissedMail(agent, outcome);
  }

  /** Whether myco drives it, as a task or a plan. Once it has ended as one, mail wakes it like any other. */
  #isUndertaken({ address, model, hasOwnPlace }: LiveAgent): boolean {
    return (hasOwnPlace || !model) && !this.deps.rollout.state.agent(address).lastEnd;
  }

  #engage(agent: LiveAgent): void {
    const { supervisor, onFault } = this.deps;
    const { signal, end } = supervisor.beginAssignment(agent);
    const cancel = (): void => {
      this.#dormant.delete(agent);
      const outcome = endedBy(MycoError.from(signal.reason).toJSON());
      this.#delegate?.endUnclaimedTask(agent.address, outcome);
      end(outcome).catch(onFault);
    };
    this.#dormant.set(agent, onAbort(signal, cancel));
  }
}
