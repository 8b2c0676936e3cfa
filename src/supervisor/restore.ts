import type { Role } from '../context/roles.ts';
import { onAbort } from '../core/abort.ts';
import { parentOf, ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { endedBy } from '../core/outcome.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import type { AgentFacts } from '../rollout/agent-facts.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { endLostJobs } from '../tool-runtime/jobs.ts';
import { workerKindOf } from '../workers/worker.ts';
import { outcomeMail } from './status-text.ts';
import { hasWorker, newLiveAgent, type LiveAgent } from './registry.ts';
import type { PlanService } from './spawner.ts';
import type { Supervisor } from './supervisor.ts';
import { hasMissedMail, isWokenBy } from './wake-rules.ts';

export interface RestorerDeps {
  rollout: Rollout;
  mailboxes: Mailboxes;
  supervisor: Supervisor;
  resolveModel: (name: string) => Promise<Model>;
  onFault: (error: unknown) => void;
}

/**
 * Rebuilds the tree of a resumed session. Every agent that has work left is given an assignment at once, so that whoever
 * waits for it goes on waiting. The agent is then dormant until its folder is open again, from the root downwards.
 */
export class TreeRestorer {
  /** Each dormant agent, with the function that stops watching for its cancel. */
  readonly #dormant = new Map<LiveAgent, () => void>();
  readonly #givenToPlanService = new Set<LiveAgent>();
  #planService: PlanService | undefined;

  constructor(private readonly deps: RestorerDeps) {}

  /** Puts the recorded agents back in the tree, and makes those with work left dormant. If given, `only` picks the agents to restore. */
  async restore(loadPlanService: () => Promise<PlanService>, only?: (agent: Address) => boolean): Promise<void> {
    const { rollout, mailboxes, supervisor, resolveModel } = this.deps;
    const { state } = rollout;
    if (state.plans.size + state.resolvedPlans.size > 0) this.#planService = await loadPlanService();
    const agents = [...state.agents.values()].filter(
      (facts) => this.#shouldRestore(facts) && (only?.(facts.address) ?? true),
    );
    for (const facts of agents)
      supervisor.registry.add(this.#rebuild(facts, facts.model === null ? undefined : await resolveModel(facts.model)));
    for (const { address, unsentOutcome, jobs } of agents) {
      if (jobs.size > 0) await endLostJobs(rollout, address);
      if (unsentOutcome) await mailboxes.put(outcomeMail(address, parentOf(address) ?? '', unsentOutcome));
    }
    for (const facts of agents) {
      const agent = supervisor.registry.get(facts.address);
      if (hasWorkLeft(agent, facts)) this.#makeDormant(agent);
    }
  }

  /** Starts a dormant agent again, unless it is a task of a plan, which the plan starts. */
  resume(agent: LiveAgent): void {
    const { rollout, supervisor } = this.deps;
    const { address } = agent;
    if (!this.#isUnendedTaskOrPlan(agent)) {
      if (this.claim(agent)) supervisor.wake(agent);
      return this.resumeChildren(agent);
    }
    const wasStartedByAgent =
      rollout.state.resolvedPlans.has(address) || rollout.state.plans.get(address)?.started.file === null;
    if (!wasStartedByAgent || !this.#dormant.has(agent) || this.#givenToPlanService.has(agent)) return;
    this.#givenToPlanService.add(agent);
    this.#planService?.resume(agent);
  }

  /** Resumes the dormant children of `agent`, once the folder of `agent` is open again. */
  resumeChildren(agent: LiveAgent): void {
    if (this.#dormant.size > 0) for (const child of agent.children) this.resume(child);
  }

  /** Makes the caller responsible for ending the agent's assignment. Returns whether the agent was dormant. */
  claim(agent: LiveAgent): boolean {
    this.#dormant.get(agent)?.();
    return this.#dormant.delete(agent);
  }

  /** Whether a recorded agent is restored. A child whose spawn was cut off before its assignment is not: its parent repeats the call. */
  #shouldRestore({ address, model, isAssigned }: AgentFacts): boolean {
    const { tasks, plans } = this.deps.rollout.state;
    const isTaskOfPlan = tasks.has(address) && plans.get(address)?.started.file !== null;
    return isAssigned || model === null || address === ROOT || isTaskOfPlan;
  }

  #rebuild({ address, spawned }: AgentFacts, model: Model | undefined): LiveAgent {
    const { rollout, supervisor } = this.deps;
    const { readOnly, prefix, priority = Infinity, ownPlace: hasOwnFolder, hosts, place: workFolder } = spawned;
    // The role's file may have changed or gone, but the rollout has all of the role that still matters.
    const { tools = [], rolePrompt: prompt = '' } = prefix ? rollout.state.prefix(prefix) : {};
    const role: Role = { name: spawned.role, description: '', prompt, tools: tools.map(({ name }) => name), readOnly };
    const parent = supervisor.registry.parentOf(address);
    const plan = rollout.state.plans.get(address);
    const isRunningPlan = plan !== undefined && plan.started.file !== null && !plan.ending;
    const traits = { address, parent, role, model, workerKind: workerKindOf(model), readOnly, priority };
    return newLiveAgent({ ...traits, hasOwnFolder, hosts, workFolder, isRunningPlan });
  }

  /** Whether the agent is a task or a plan that has never ended. Once it has ended, mail wakes it like any other agent. */
  #isUnendedTaskOrPlan(agent: LiveAgent): boolean {
    return (agent.hasOwnFolder || !hasWorker(agent)) && !this.deps.rollout.state.agent(agent.address).lastEnd;
  }

  #makeDormant(agent: LiveAgent): void {
    const { signal, end } = this.deps.supervisor.beginAssignment(agent);
    const cancel = (): void => {
      this.#dormant.delete(agent);
      const outcome = endedBy(MycoError.from(signal.reason).toJSON());
      this.#planService?.endUnclaimedTask(agent.address, outcome);
      end(outcome).catch(this.deps.onFault);
    };
    this.#dormant.set(agent, onAbort(signal, cancel));
  }
}

function hasWorkLeft(agent: LiveAgent, facts: AgentFacts): boolean {
  const { outcome, lastEnd, unread, isAssigned } = facts;
  // The root of a chat is recorded before its first prompt, and has no work until then.
  if (!agent.parent && hasWorker(agent) && !isAssigned) return false;
  if (!outcome || !lastEnd) return true;
  const isWoken = unread.some((mail) => mail.seq > lastEnd.seq && isWokenBy(agent, facts, mail));
  return isWoken || hasMissedMail(agent, facts, outcome);
}
