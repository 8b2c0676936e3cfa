import { isWithin, parentOf, ROOT, type Address } from '../core/address.ts';
import { onAbort } from '../core/abort.ts';
import { MycoError } from '../core/errors.ts';
import { dollars, type BudgetLeft } from '../core/usage.ts';
import type { Model } from '../models/model.ts';
import { OVERHEAD_TOKENS, worstCasePrices, requirePricing } from '../models/worst-case.ts';
import type { AgentFacts } from '../rollout/agent-facts.ts';
import type { Rollout } from '../rollout/rollout.ts';

/** A lower output limit than this would mostly buy replies that are cut off. */
const USEFUL_OUTPUT_TOKENS = 1024;
/** On a nearly spent budget, a request gets half of the tokens that are left but at least this many, so one lost request does not cost all. */
const AMPLE_OUTPUT_TOKENS = 4096;
/** The output limit under a budget for a model whose own limit is not known, since a request with none has no worst case. */
const UNKNOWN_OUTPUT_TOKENS = 8192;

/** How much to ask of a shared budget at a time for an external agent, whose next cost is not known. */
const SHARE_OF_AGENT_USD = 0.25;

/** The output limit that a request can afford. */
export type OutputLimit = { maxOutputTokens?: number };
/** The `payer` is the agent whose budget is too small for a useful request. */
type BudgetDecision = OutputLimit | { payer: Address; error: MycoError };

/** Replaces the session's budget with its share of a larger budget, which other sessions draw on too. */
export interface SharedBudget {
  readonly limitUsd: number;
  /** Resolves when the limit may have changed. Returns undefined if no more money can be had. */
  askFor(committedUsd: number, neededUsd: number): Promise<void> | undefined;
}

/** The agent that a request to a model is for. */
export interface Requester {
  readonly address: Address;
  /** Requests with a higher priority go first. */
  readonly priority: number;
  readonly model: Model | undefined;
}

interface Grant {
  usd: number;
  isRecorded: boolean;
}

interface Claim {
  agent: Requester;
  model: Model;
  inputTokens: number;
  decide: (decision: BudgetDecision) => void;
}

/**
 * The budgets of a session. Each request draws on its agent's budget and on the budget of every agent above. When the root's budget
 * is spent, `requests.ts` pauses the session through `session-pause.ts`.
 */
export class Budget {
  shared: SharedBudget | undefined;
  readonly #waiting: Claim[] = [];
  /** Money set aside for each agent's request. It is recorded only when the request is sent, so a kill in the queue costs nothing. */
  readonly #granted = new Map<Address, Grant>();

  constructor(private readonly rollout: Rollout) {}

  isBudgeted(agent: Requester): boolean {
    return this.#payersOf(agent.address).length > 0;
  }

  /**
   * Of the budgets that an agent draws on, the one with the least left. A session's share of a
   * fleet's budget is left out, since the session can ask for more.
   */
  tightestOf({ address, model }: Requester): BudgetLeft | undefined {
    const { state } = this.rollout;
    const budgets = this.#payersOf(address).flatMap(({ payer, limitUsd }) => {
      const { subtreeUsage, chargedUsd } = state.agent(payer);
      // Money reserved for requests under way counts as left, since most of it comes back. Money reserved for lost requests does not.
      const underWayUsd = this.#grantsWithin(payer).reduce(
        (sum, { usd, isRecorded }) => sum + (isRecorded ? usd : 0),
        0,
      );
      const leftUsd = limitUsd - Math.max(subtreeUsage.costUsd ?? 0, chargedUsd - underWayUsd);
      return payer === ROOT && this.shared ? [] : { limitUsd, leftUsd, isOwn: payer === address };
    });
    const [tightest] = budgets.sort((a, b) => a.leftUsd - b.leftUsd);
    if (!tightest) return undefined;
    const { contextTokens, usage, turns } = state.agent(address);
    // The mean cost of a turn. The first turn pays to fill the cache, so on its own it counts as two.
    const turnUsd = (usage.costUsd ?? 0) / Math.max(2, turns.total);
    return { ...tightest, neededUsd: model ? leastToSend(model, contextTokens) : 0, turnUsd };
  }

  /** Whether a budget that the agent draws on is used up. This is for external agents, whose cost is known only after a turn. */
  isUsedUp(agent: Address): boolean {
    return this.#usedUp(agent) !== undefined;
  }

  /** The nearest used-up budget that the agent draws on, if any. A shared budget is first asked for more money. */
  async findUsedUp(agent: Address): Promise<{ payer: Address; error: MycoError } | undefined> {
    for (let usedUp = this.#usedUp(agent); usedUp; usedUp = this.#usedUp(agent)) {
      const { payer, limitUsd } = usedUp;
      const { chargedUsd } = this.rollout.state.agent(payer);
      const asked = payer === ROOT && this.shared?.askFor(chargedUsd, SHARE_OF_AGENT_USD);
      const message = `The budget of ${payer === ROOT ? 'the session' : payer} has run out: ${dollars(chargedUsd)} of ${dollars(limitUsd)} is spent.`;
      if (!asked) return { payer, error: new MycoError('BudgetExhausted', message) };
      await asked;
    }
    return undefined;
  }

  /** The nearest used-up budget. Money reserved for a request under way does not count as spent, since most of it comes back. */
  #usedUp(agent: Address): { payer: Address; limitUsd: number } | undefined {
    const { state } = this.rollout;
    return this.#payersOf(agent).find(({ payer, limitUsd }) => {
      const reserved = [...this.#granted].filter(([holder, { isRecorded }]) => isRecorded && isWithin(holder, payer));
      return state.agent(payer).chargedUsd - reserved.reduce((sum, [, { usd }]) => sum + usd, 0) >= limitUsd;
    });
  }

  /** Sets aside a request's worst-case cost, waiting if requests under way may yet free some money. Sets aside nothing if `signal` aborts. */
  async claim(agent: Requester, model: Model, inputTokens: number, signal?: AbortSignal): Promise<BudgetDecision> {
    if (!this.isBudgeted(agent) || signal?.aborted) return {};
    requirePricing(model);
    return new Promise((resolve) => {
      const claim: Claim = { agent, model, inputTokens, decide: (decision) => resolve((unhook(), decision)) };
      const unhook = onAbort(signal, () => {
        this.#waiting.splice(this.#waiting.indexOf(claim), 1);
        resolve({});
      });
      const last = this.#waiting.findLastIndex((other) => other.agent.priority >= agent.priority);
      this.#waiting.splice(last + 1, 0, claim);
      this.#decideWaiting();
    });
  }

  /** Records the money set aside. From then on it is charged in full, even after a crash, until the request is settled. */
  async reserve(agent: Address): Promise<void> {
    const grant = this.#granted.get(agent);
    if (!grant) return;
    grant.isRecorded = true;
    await this.rollout.append({ type: 'request.reserved', agent, usd: grant.usd });
  }

  /** Drops an ended request's grant, and refunds it if the request cost nothing. A reply's record has already settled its own cost. */
  close(agent: Address, { mayHaveCost }: { mayHaveCost: boolean }): void {
    const grant = this.#granted.get(agent);
    if (!grant) return;
    if (grant.isRecorded && !mayHaveCost) this.rollout.appendNoWait({ type: 'request.released', agent });
    this.#granted.delete(agent);
    this.#decideWaiting();
  }

  #decideWaiting(): void {
    for (const claim of this.#waiting.splice(0)) {
      const decision = this.#tryToGrant(claim);
      if (decision) claim.decide(decision);
      else this.#waiting.push(claim);
    }
  }

  /** Grants or refuses a claim. Returns undefined if it must wait, for a shared budget or for requests under way to give money back. */
  #tryToGrant({ agent, model, inputTokens }: Claim): BudgetDecision | undefined {
    const { input, outputToken } = worstCasePrices(requirePricing(model), inputTokens);
    const most = model.maxOutputTokens ?? UNKNOWN_OUTPUT_TOKENS;
    const least = Math.min(most, USEFUL_OUTPUT_TOKENS);
    const budgets = this.#payersOf(agent.address).map(({ payer, limitUsd }) => {
      const grants = this.#grantsWithin(payer);
      const heldUsd = grants.reduce((sum, { usd, isRecorded }) => sum + (isRecorded ? 0 : usd), 0);
      const leftUsd = limitUsd - this.rollout.state.agent(payer).chargedUsd - heldUsd;
      const affords = input + most * outputToken <= leftUsd ? most : Math.floor((leftUsd - input) / outputToken);
      return { payer, limitUsd, leftUsd, affords, isSettled: grants.length === 0 };
    });

    const short = budgets.find(({ payer, affords }) => payer === ROOT && affords < most);
    const asked = short && this.shared?.askFor(short.limitUsd - short.leftUsd, input + most * outputToken);
    if (asked) return void asked.then(() => this.#decideWaiting());

    const settled = budgets.filter(({ isSettled }) => isSettled);
    const spent = settled.find(({ affords }) => affords < least);
    if (spent) {
      const error = budgetExhausted(this.rollout.state.agent(spent.payer), spent, input + least * outputToken);
      return { payer: spent.payer, error };
    }
    const affordable = Math.min(most, ...settled.map(({ affords }) => affords));
    const share = Math.min(affordable, Math.max(AMPLE_OUTPUT_TOKENS, Math.floor(affordable / 2)));
    const maxOutputTokens = affordable === most ? most : share;
    if (budgets.some(({ affords }) => affords < maxOutputTokens)) return undefined;
    this.#granted.set(agent.address, { usd: input + maxOutputTokens * outputToken, isRecorded: false });
    return { maxOutputTokens };
  }

  #grantsWithin(payer: Address): Grant[] {
    return [...this.#granted].filter(([holder]) => isWithin(holder, payer)).map(([, grant]) => grant);
  }

  /** The budgets that an agent draws on, nearest first. The root's budget is the session's. */
  #payersOf(payer: Address | null): { payer: Address; limitUsd: number }[] {
    if (payer === null) return [];
    const { state } = this.rollout;
    const limitUsd =
      payer === ROOT ? (this.shared?.limitUsd ?? state.terms.budgetUsd) : state.agent(payer).spawned.budgetUsd;
    return [...(limitUsd === undefined ? [] : [{ payer, limitUsd }]), ...this.#payersOf(parentOf(payer))];
  }
}

/** What a budget must still hold for a request with this much context to be granted. */
function leastToSend({ pricing, maxOutputTokens = UNKNOWN_OUTPUT_TOKENS }: Model, contextTokens: number): number {
  if (!pricing) return 0;
  const { input, outputToken } = worstCasePrices(pricing, contextTokens + OVERHEAD_TOKENS);
  return input + Math.min(maxOutputTokens, USEFUL_OUTPUT_TOKENS) * outputToken;
}

function budgetExhausted(
  { address, chargedUsd, subtreeUsage }: AgentFacts,
  { limitUsd, leftUsd }: { limitUsd: number; leftUsd: number },
  neededUsd: number,
): MycoError {
  const left = `${dollars(Math.max(0, leftUsd))} of ${dollars(limitUsd)} is left`;
  const lostUsd = chargedUsd - (subtreeUsage.costUsd ?? chargedUsd);
  const lost = ` ${dollars(lostUsd)} is charged for requests that were cut off, and whose usage is not known.`;
  const message = `The budget of ${address === ROOT ? 'the session' : address} has run out: ${left}, and the next request could cost ${dollars(neededUsd)} even with a short reply.`;
  return new MycoError('BudgetExhausted', lostUsd > 1e-6 ? message + lost : message);
}
