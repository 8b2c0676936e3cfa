import { ROOT, type Address } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import { getOrCreate } from '../core/maps.ts';
import type { Model } from '../models/model.ts';
import type { ServerReport } from '../models/local/servers.ts';
import { isServerToBlame } from '../models/local/window.ts';
import type { GivenUp, RequestStatus } from '../models/rate-limit-client.ts';
import type { SessionState } from '../rollout/state.ts';
import { RateLimiter } from './rate-limiter.ts';
import type { Budget, OutputLimit, Requester } from './budget.ts';
import { LocalServer } from './local-server.ts';
import { ProviderHealth } from './provider-health.ts';
import type { ProviderOutages } from './provider-outages.ts';
import type { SessionPause } from './session-pause.ts';

const UNSENT: RequestStatus = { kind: 'failed', mayHaveCost: false };

/** The longest Retry-After that a request simply sleeps through. In a plan, a longer one is an outage, of which the user is told. */
const LONGEST_WAIT_MS = { alone: 900_000, inPlan: 60_000 };

/** What a request is waiting for, that it has been sent, or its status after that. */
export type RequestStep = 'budget' | 'rate-limiter' | 'sent' | RequestStatus['kind'];

export interface RequestDeps {
  state: SessionState;
  /** Resolves when the agent is not paused and holds a slot. */
  awaitSlot: (agent: Address, signal: AbortSignal) => Promise<void>;
  /** Stops or restarts the time limits of the agent's tasks, since a wait for money or a provider is not their fault. */
  holdClocks: (agent: Address, held: boolean) => void;
  budget: Budget;
  sessionPause: SessionPause;
  providerOutages: ProviderOutages;
  isResumed: boolean;
  maxRetries: number;
  onStep: (agent: Address, step: RequestStep) => void;
}

interface PendingRequest {
  sharedPrefix?: string;
  inputTokens: number;
}

interface Provider {
  rateLimiter: RateLimiter;
  health: ProviderHealth;
  localServer: LocalServer;
}

/** The limits with which a request may be sent. `server` is what a local server has just said of the model. */
type Admission = OutputLimit & { server?: ServerReport };

/** Admits every request to a model: the budget sets money aside, the rate limiter lets it through, and the money is recorded. */
export class Requests {
  readonly #providers = new Map<string | undefined, Provider>();

  constructor(private readonly deps: RequestDeps) {}

  /** Resolves when the request may be sent, or `signal` aborts. Throws if the agent is never to send it. */
  admit(agent: Requester, request: PendingRequest, signal: AbortSignal): Promise<Admission> {
    this.deps.holdClocks(agent.address, true);
    return this.#admit(agent, request, signal).finally(() => this.deps.holdClocks(agent.address, false));
  }

  async #admit(agent: Requester, request: PendingRequest, signal: AbortSignal): Promise<Admission> {
    const { state, awaitSlot, budget, sessionPause, providerOutages, onStep } = this.deps;
    const { address, priority } = agent;
    const { rateLimiter, health, localServer } = this.#providerOf(agent);
    const facts = state.agent(address);
    while (!signal.aborted) {
      await providerOutages.awaitTurn(agent, modelOf(agent), signal);
      if (signal.aborted) break;
      onStep(address, 'budget');
      const decision = await budget.claim(agent, modelOf(agent), request.inputTokens, signal);
      if ('error' in decision && decision.payer !== ROOT) throw decision.error;
      if ('error' in decision) sessionPause.begin(decision.error);
      onStep(address, 'rate-limiter');
      const enter = (): Promise<void> => rateLimiter.enter(address, priority, request.sharedPrefix, signal);
      const server = sessionPause.isPending ? undefined : await localServer.enter(modelOf(agent), enter, signal);

      // A request may have queued for minutes, and a pause or a refusal in that time applies to it too.
      const refusal = health.refusalOf(modelOf(agent).name);
      if (!('error' in decision || sessionPause.isPending || facts.paused || refusal || signal.aborted)) {
        await budget.reserve(address);
        providerOutages.noteSent(agent, modelOf(agent));
        onStep(address, 'sent');
        return { ...decision, server };
      }
      this.#updateLimits(agent, UNSENT);
      if (sessionPause.isPending) await sessionPause.block(address, signal);
      else if (refusal) throw MycoError.fromJSON(refusal);
      else await awaitSlot(address, signal);
    }
    return {};
  }

  report(agent: Requester, status: RequestStatus): void {
    this.#providerOf(agent).health.report(agent.address, modelOf(agent).name, status);
    this.deps.providerOutages.report(agent, modelOf(agent), status);
    // The wait for a retry does not count against the task's time limit, whose clock runs again when the retry is admitted.
    if (status.kind === 'throttled' || status.kind === 'failed') this.deps.holdClocks(agent.address, true);
    this.#updateLimits(agent, status);
  }

  /** Frees what the agent's request holds in the budget and the rate limiter, once its reply is recorded or its worker has ended. */
  settle(agent: Requester): void {
    this.deps.holdClocks(agent.address, false);
    this.deps.providerOutages.forget(agent, modelOf(agent));
    this.#updateLimits(agent, { kind: 'failed', mayHaveCost: true });
  }

  longestWaitOf({ address }: Requester): number {
    const { state, providerOutages } = this.deps;
    return providerOutages.isPatient && state.isInPlan(address) ? LONGEST_WAIT_MS.inPlan : LONGEST_WAIT_MS.alone;
  }

  /** Whether a request that has used up its retries waits for the provider. Only a plan does: elsewhere someone is waiting for the answer. */
  async keepsTrying(agent: Requester, givenUp: GivenUp, signal: AbortSignal): Promise<boolean> {
    const { state, providerOutages } = this.deps;
    return state.isInPlan(agent.address) && providerOutages.keepsTrying(agent, modelOf(agent), givenUp, signal);
  }

  /** Handles a request that will not be retried. If any agent would fail the same way, pauses the session and waits until `signal` aborts. */
  async giveUp(agent: Requester, error: ErrorInfo, signal: AbortSignal): Promise<void> {
    const { state, sessionPause, isResumed, maxRetries } = this.deps;
    const [address, model] = [agent.address, modelOf(agent).name];
    const isRepeated = state.agent(address).retries > maxRetries;
    const mayBeDueToResume = isResumed && (model === state.terms.model || error.code === 'AuthenticationFailed');
    const isShared = this.#providerOf(agent).health.shouldPause({
      agent: address,
      model,
      error,
      isRepeated,
      mayBeDueToResume,
    });
    // In a plan, `keepsTrying` has already found that the provider is not failing.
    if (!(state.isInPlan(address) ? isServerToBlame(modelOf(agent), error) : isShared)) return;
    sessionPause.begin(MycoError.fromJSON(error));
    this.deps.holdClocks(agent.address, true);
    await sessionPause.block(address, signal);
    this.deps.holdClocks(agent.address, false);
  }

  close(): void {
    for (const { rateLimiter } of this.#providers.values()) rateLimiter.close();
  }

  #updateLimits(agent: Requester, status: RequestStatus): void {
    this.deps.onStep(agent.address, status.kind);
    this.#providerOf(agent).rateLimiter.report(agent.address, status);
    if ('mayHaveCost' in status) this.deps.budget.close(agent.address, status);
  }

  #providerOf({ model }: Requester): Provider {
    return getOrCreate(this.#providers, model?.provider?.name, () => {
      const rateLimiter = new RateLimiter();
      return { rateLimiter, health: new ProviderHealth(), localServer: new LocalServer(rateLimiter) };
    });
  }
}

export function modelOf({ address, model }: Requester): Model {
  if (model) return model;
  throw new MycoError('Internal', `${address} has no model to run on.`);
}
