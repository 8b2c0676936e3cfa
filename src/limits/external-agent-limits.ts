/* Decides when an external agent may take a turn. It calls its model itself, so its turns are all that myco can hold back. */
import { ROOT, type Address } from '../core/address.ts';
import type { ErrorCode, ErrorInfo } from '../core/errors.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Budget, Requester } from './budget.ts';
import type { Fault, Outages } from './outages.ts';
import { modelOf } from './requests.ts';
import type { SessionPause } from './session-pause.ts';

const USAGE_LIMITS: ErrorCode[] = ['RateLimited', 'CreditExhausted'];
/** Errors that suggest a wrong configuration. They are waited out only if the external agent has worked earlier in this process. */
const SET_UP_FAULTS: ErrorCode[] = ['AuthenticationFailed', 'ConfigInvalid', 'ModelNotFound'];
/** How many outages in a row one agent may begin, each ended by another agent's success, before the fault is blamed on that agent. */
const MOST_STRIKES = 3;

/** Why an external agent cannot work just now, through no fault of the work. */
export type AgentFault = Pick<Fault, 'error' | 'resetMs' | 'triedMs'>;

export interface ExternalAgentLimitsDeps {
  state: SessionState;
  budget: Budget;
  outages: Outages;
  sessionPause: SessionPause;
  outageMs: number;
  holdClocks: (agent: Address, held: boolean) => void;
  /** Lets another task have the agent's slot. */
  lendSlot: (agent: Requester) => void;
}

type LimitedAgent = Requester & { readonly successor?: string };

export class ExternalAgentLimits {
  /** The model names of the external agents that have made progress since the session was started or resumed. */
  readonly #working = new Set<string>();
  readonly #strikes = new Map<Address, number>();

  constructor(private readonly deps: ExternalAgentLimitsDeps) {}

  /** Whether the agent's turn must end as soon as it can. */
  mustStop({ address }: LimitedAgent): boolean {
    return this.deps.sessionPause.isPending || this.deps.budget.isUsedUp(address);
  }

  isBudgeted(agent: LimitedAgent): boolean {
    return this.deps.budget.isBudgeted(agent);
  }

  leftUsd(agent: LimitedAgent): number | undefined {
    return this.deps.budget.tightestOf(agent)?.leftUsd;
  }

  /** Resolves when the agent may take a turn, or `signal` aborts. Resolves with an error if it is never to take one. */
  async admit(agent: LimitedAgent, signal: AbortSignal): Promise<ErrorInfo | undefined> {
    const { outages, budget, sessionPause, holdClocks, lendSlot } = this.deps;
    const { address } = agent;
    const { name } = modelOf(agent);
    const parked = outages.agentsAt(name);
    holdClocks(address, true);
    try {
      if (parked.has(address) || (parked.size > 0 && !hasOtherSuccessor(agent))) {
        if (this.#hasWorkForOthers(name)) lendSlot(agent);
        await outages.awaitTurn(name, address, signal);
      }
      const usedUp = await budget.findUsedUp(address);
      if (usedUp && usedUp.payer !== ROOT) return usedUp.error.toJSON();
      if (usedUp) sessionPause.begin(usedUp.error);
      if (sessionPause.isPending) await sessionPause.block(address, signal);
      return undefined;
    } finally {
      holdClocks(address, false);
    }
  }

  /** Notes a fault. Returns true if `admit` will wait it out, and false if the agent is to fail, or its task to escalate. */
  waitsOut(agent: LimitedAgent, fault: AgentFault): boolean {
    const { state, outages, outageMs } = this.deps;
    const { address } = agent;
    const { name } = modelOf(agent);
    const { code } = fault.error;
    if (code === 'ContextWindowExceeded') return false;
    // Do not wait outside a plan, where someone is waiting for the answer, nor for a usage limit if another model can take over.
    if (!state.isInPlan(address) || (USAGE_LIMITS.includes(code) && hasOtherSuccessor(agent))) return false;
    if (code === 'ProviderUnavailable' && outages.agentsAt(name).size === 0) {
      const strikes = (this.#strikes.get(address) ?? 0) + 1;
      this.#strikes.set(address, strikes);
      if (strikes > MOST_STRIKES) return false;
    }
    const limitMs = SET_UP_FAULTS.includes(code) && !this.#working.has(name) ? 0 : outageMs;
    outages.meet({ ...fault, subject: name, limitMs }, address);
    return true;
  }

  noteProgress(agent: LimitedAgent): void {
    const { outages } = this.deps;
    const { name } = modelOf(agent);
    this.#working.add(name);
    this.#strikes.delete(agent.address);
    // A turn that began before a limit was reached may go on for a while, and so does not show that the limit has lifted.
    if (!outages.isAwaitingReset(name)) outages.end(name);
  }

  forget(agent: LimitedAgent): void {
    this.#strikes.delete(agent.address);
    this.deps.outages.leave(modelOf(agent).name, agent.address);
  }

  /** Whether an agent with another model has yet to start. If not, lending a slot would only start one more task that has to wait. */
  #hasWorkForOthers(name: string): boolean {
    const agents = [...this.deps.state.agents.values()];
    return agents.some(({ model, outcome, thread }) => model !== null && model !== name && !outcome && thread === null);
  }
}

function hasOtherSuccessor(agent: LimitedAgent): boolean {
  return agent.successor !== undefined && agent.successor !== agent.model?.name;
}
