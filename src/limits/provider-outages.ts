/* Decides what comes of a plan's request that has used up its retries: it waits for the provider, or its agent fails. */

import type { ErrorCode, ErrorInfo } from '../core/errors.ts';
import { getOrCreate } from '../core/maps.ts';
import type { Model } from '../models/model.ts';
import type { GivenUp, RequestStatus } from '../models/rate-limit-client.ts';
import type { SessionState } from '../rollout/state.ts';
import type { Requester } from './budget.ts';
import { FailureStreaks } from './failure-streaks.ts';
import type { Outages } from './outages.ts';

/** Errors that any request to the provider would meet too. Other errors may be the fault of one request. */
const ALWAYS_SHARED: ErrorCode[] = ['RateLimited', 'CreditExhausted'];
const REFUSALS: ErrorCode[] = ['AuthenticationFailed', 'ModelNotFound'];

/** How many rounds of retries a request must fail, while the provider works, to count as one that never succeeds. */
const MOST_STRIKES = 3;
/** When only one request is failing, a probe checks after this many rounds (some minutes) whether the provider is really down. */
const ROUNDS_BEFORE_DOUBT = 6;

/** What is known from the other sessions of a run, for a session that does only a part of it. */
export interface OtherSessions {
  /** The models for which this process's API key is known to work, because they have answered another session of the same run. */
  answeredHere: Set<string>;
  hasAnsweredAnywhere(model: string): Promise<boolean>;
}

export interface ProviderOutageDeps {
  state: SessionState;
  outages: Outages;
  /** How long to wait for a provider. Undefined if the user has set only `limits.request_retries`, which is then the whole wait. */
  outageMs: number | undefined;
  /** Sends the smallest possible request, and resolves with whether the provider is up. */
  isUp: (model: Model, signal: AbortSignal) => Promise<boolean>;
  /** Lets another task have the agent's slot. */
  lendSlot: (agent: Requester) => void;
  /** Whether the run began in another process, which may have had another key or `--model`. */
  hasBegunElsewhere: boolean;
  otherSessions?: OtherSessions;
}

export class ProviderOutages {
  readonly #streaks = new Map<string, FailureStreaks>();
  /** The models that have answered this session since it was started or resumed. */
  readonly #answered = new Set<string>();
  /** The agents whose request was already failing when the session last stopped. */
  readonly #failedEarlier: Set<string>;

  constructor(private readonly deps: ProviderOutageDeps) {
    const agents = [...deps.state.agents.values()];
    this.#failedEarlier = new Set(agents.filter(({ retries }) => retries > 0).map(({ address }) => address));
  }

  /** Resolves when the agent may send a request. While only one request is known to fail, others go ahead, and so test the provider. */
  async awaitTurn({ address }: Requester, model: Model, signal: AbortSignal): Promise<void> {
    const { outages } = this.deps;
    const parked = outages.agentsAt(model.name);
    if (parked.has(address) || parked.size > 1 || outages.isAwaitingReset(model.name))
      await outages.awaitTurn(model.name, address, signal);
  }

  /** Whether the session waits for a provider beyond the retries of a request. */
  get isPatient(): boolean {
    return Boolean(this.deps.outageMs);
  }

  noteSent({ address }: Requester, model: Model): void {
    this.#streaksOf(model).noteSent(address);
  }

  report({ address }: Requester, model: Model, status: RequestStatus): void {
    this.#streaksOf(model).report(address, status);
    if (status.kind !== 'succeeded') return;
    this.#answered.add(model.name);
    this.deps.otherSessions?.answeredHere.add(model.name);
    this.#failedEarlier.delete(address);
    this.deps.outages.end(model.name);
  }

  forget({ address }: Requester, model: Model): void {
    this.#streaksOf(model).forget(address);
    this.deps.outages.leave(model.name, address);
  }

  /** Resolves with true if the request is to be sent again, when `awaitTurn` allows, and with false if its agent is to fail. */
  async keepsTrying(agent: Requester, model: Model, givenUp: GivenUp, signal: AbortSignal): Promise<boolean> {
    const { outages, outageMs, lendSlot } = this.deps;
    const { error, resetMs } = givenUp;
    const isShared = ALWAYS_SHARED.includes(error.code) || !givenUp.wasReached;
    const isRefusal = REFUSALS.includes(error.code);
    if (!isRefusal && error.code !== 'ProviderUnavailable' && !ALWAYS_SHARED.includes(error.code)) return false;
    if (isRefusal && !this.#hasAnsweredHere(model) && !this.#mayBeThisProcess(model, error)) return false;
    if (!isShared && (await this.#worksForOthers(agent, model, isRefusal, signal)))
      return outageMs !== undefined && this.#streaksOf(model).strike(agent.address) < MOST_STRIKES;

    const limitMs = outageMs && (await this.#isWorthWaitingFor(model, givenUp)) ? outageMs : 0;
    // An agent that has stopped must not join an outage, since nothing would take it out again.
    if (signal.aborted) return true;
    outages.meet({ subject: model.name, error, limitMs, resetMs }, agent.address);
    if (!isShared && limitMs > 0 && outages.agentsAt(model.name).size === 1) lendSlot(agent);
    return true;
  }

  async #worksForOthers(
    { address }: Requester,
    model: Model,
    isRefusal: boolean,
    signal: AbortSignal,
  ): Promise<boolean> {
    const streaks = this.#streaksOf(model);
    const served = streaks.endRound(address);
    if (served === 'now' || (served === 'earlier' && streaks.isAlone(address) && this.deps.outageMs !== undefined))
      return true;
    // With no other request to compare with, use a probe. Otherwise a request that can never succeed would pause every resume.
    const isLongAlone = streaks.isAlone(address) && streaks.roundsOf(address) >= ROUNDS_BEFORE_DOUBT;
    const isInDoubt = !isRefusal && (served === 'earlier' || isLongAlone || this.#failedEarlier.has(address));
    return isInDoubt && this.deps.isUp(model, signal);
  }

  /** Whether a refusal may be due to this process's key or `--model`. A pause then lets the user, or another fleet worker, use others. */
  #mayBeThisProcess({ name }: Model, { code }: ErrorInfo): boolean {
    const { state, hasBegunElsewhere } = this.deps;
    return (
      hasBegunElsewhere && this.#answered.size === 0 && (code === 'AuthenticationFailed' || name === state.terms.model)
    );
  }

  /** Whether to wait for the provider. False for what looks like a wrong configuration, which the user should hear of at once. */
  async #isWorthWaitingFor(model: Model, { error: { code }, wasReached }: GivenUp): Promise<boolean> {
    const { state, otherSessions } = this.deps;
    if (this.#hasAnsweredHere(model) || code === 'RateLimited') return true;
    const hasAnsweredEarlier = state.answeredModels.has(model.name);
    if (code === 'ProviderUnavailable') return wasReached || hasAnsweredEarlier;
    // Credit belongs to an account, so a reply to any process shows that there was some. A key may be wrong in this process alone.
    if (code !== 'CreditExhausted') return false;
    return hasAnsweredEarlier || ((await otherSessions?.hasAnsweredAnywhere(model.name)) ?? false);
  }

  #hasAnsweredHere({ name }: Model): boolean {
    return this.#answered.has(name) || (this.deps.otherSessions?.answeredHere.has(name) ?? false);
  }

  #streaksOf({ name }: Model): FailureStreaks {
    return getOrCreate(this.#streaks, name, () => new FailureStreaks());
  }
}
