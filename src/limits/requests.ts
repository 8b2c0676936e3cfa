import { ROOT, type Address } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import type { Model } from '../models/model.ts';
import type { RequestStatus } from '../models/rate-limit-client.ts';
import type { SessionState } from '../rollout/state.ts';
import { RateLimiter } from './rate-limiter.ts';
import type { Budget, Requester } from './budget.ts';
import { ProviderHealth } from './provider-health.ts';
import type { SessionPause } from './session-pause.ts';

const UNSENT: RequestStatus = { kind: 'failed', mayHaveCost: false };

export interface RequestDeps {
  state: SessionState;
  /** Resolves when the agent is not paused and holds a slot. */
  awaitTurn: (agent: Address, signal: AbortSignal) => Promise<void>;
  /** Stops or restarts the time limits of the tasks that the agent works for, since a wait for money or a provider is not their fault. */
  holdDeadlines: (agent: Address, held: boolean) => void;
  budget: Budget;
  sessionPause: SessionPause;
  isResumed: boolean;
  maxRetries: number;
}

interface Petition {
  sharedPrefix?: string;
  inputTokens: number;
}

interface Line {
  admission: RateLimiter;
  health: ProviderHealth;
}

/** The way of every request to a model: money is set aside, its turn comes, the money goes on record, and it is sent. */
export class Requests {
  readonly #lines = new Map<string | undefined, Line>();

  constructor(private readonly deps: RequestDeps) {}

  /** Resolves when the request may be sent, or `signal` aborts. Throws if the agent is never to send it. */
  admit(agent: Requester, request: Petition, signal: AbortSignal): Promise<{ maxOutputTokens?: number }> {
    this.deps.holdDeadlines(agent.address, true);
    return this.#admit(agent, request, signal).finally(() => this.deps.holdDeadlines(agent.address, false));
  }

  async #admit(
    agent: Requester,
    { sharedPrefix, inputTokens }: Petition,
    signal: AbortSignal,
  ): Promise<{ maxOutputTokens?: number }> {
    const { state, awaitTurn, budget, sessionPause } = this.deps;
    const { address, priority } = agent;
    const { admission, health } = this.#lineOf(agent);
    const facts = state.agent(address);
    while (!signal.aborted) {
      const verdict = await budget.claim(agent, modelOf(agent), inputTokens, signal);
      if ('error' in verdict && verdict.payer !== ROOT) throw verdict.error;
      if ('error' in verdict) sessionPause.call(verdict.error);
      if (!sessionPause.isCalled) await admission.enter(address, priority, sharedPrefix, signal);

      // A request may have queued for minutes, and what has happened meanwhile holds it too.
      const refusal = health.refusalOf(modelOf(agent).name);
      if (!('error' in verdict || sessionPause.isCalled || facts.paused || refusal || signal.aborted)) {
        await budget.reserve(address);
        return verdict;
      }
      this.#pass(agent, UNSENT);
      if (sessionPause.isCalled) await sessionPause.strand(address, signal);
      else if (refusal) throw MycoError.fromJSON(refusal);
      else await awaitTurn(address, signal);
    }
    return {};
  }

  hear(agent: Requester, news: RequestStatus): void {
    this.#lineOf(agent).health.hear(agent.address, modelOf(agent).name, news);
    // Until it is admitted again.
    if (news.kind === 'throttled') this.deps.holdDeadlines(agent.address, true);
    this.#pass(agent, news);
  }

  /** Its reply is on record, or its agent has died, perhaps with a request in flight. */
  settle(agent: Requester): void {
    this.deps.holdDeadlines(agent.address, false);
    this.#pass(agent, { kind: 'failed', mayHaveCost: true });
  }

  /** Resolves at once if the failure is the agent's own, and otherwise only when `signal` aborts. */
  async giveUp(agent: Requester, error: ErrorInfo, signal: AbortSignal): Promise<void> {
    const { state, sessionPause, isResumed, maxRetries } = this.deps;
    const [address, model] = [agent.address, modelOf(agent).name];
    const isRepeated = state.agent(address).retries > maxRetries;
    const mayComeOfResume = isResumed && (model === state.terms.model || error.code === 'AuthenticationFailed');
    if (!this.#lineOf(agent).health.shouldPause({ agent: address, model, error, isRepeated, mayComeOfResume })) return;
    sessionPause.call(MycoError.fromJSON(error));
    this.deps.holdDeadlines(agent.address, true);
    await sessionPause.strand(address, signal);
    this.deps.holdDeadlines(agent.address, false);
  }

  close(): void {
    for (const { admission } of this.#lines.values()) admission.close();
  }

  /** Passes news on to the queue and the ledger. */
  #pass(agent: Requester, news: RequestStatus): void {
    this.#lineOf(agent).admission.hear(agent.address, news);
    if ('mayHaveCost' in news) this.deps.budget.close(agent.address, news);
  }

  #lineOf({ model }: Requester): Line {
    const provider = model?.provider?.name;
    const line = this.#lines.get(provider) ?? {
      admission: new RateLimiter(),
      health: new ProviderHealth(),
    };
    this.#lines.set(provider, line);
    return line;
  }
}

function modelOf({ address, model }: Requester): Model {
  if (model) return model;
  throw new MycoError('Internal', `${address} has no model to run on.`);
}
