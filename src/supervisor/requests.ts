import { ROOT } from '../core/address.ts';
import { MycoError, type ErrorInfo } from '../core/errors.ts';
import type { RequestNews } from '../models/traffic.ts';
import type { SessionState } from '../rollout/state.ts';
import { Admission } from './admission.ts';
import type { Ledger } from './ledger.ts';
import { ProviderHealth } from './provider-health.ts';
import type { Recess } from './recess.ts';
import { ancestorsOf, modelOf, type Member } from './roster.ts';
import type { Supervisor } from './supervisor.ts';

const UNSENT: RequestNews = { kind: 'failed', mayHaveCost: false };

export interface RequestParts {
  state: SessionState;
  supervisor: Supervisor;
  ledger: Ledger;
  recess: Recess;
  isResumed: boolean;
  maxRetries: number;
}

interface Petition {
  sharedPrefix?: string;
  inputTokens: number;
}

interface Line {
  admission: Admission;
  health: ProviderHealth;
}

/** The way of every request to a model: money is set aside, its turn comes, the money goes on record, and it is sent. */
export class Requests {
  readonly #lines = new Map<string | undefined, Line>();

  constructor(private readonly parts: RequestParts) {}

  /** Resolves when the request may be sent, or `signal` aborts. Throws if the agent is never to send it. */
  admit(member: Member, request: Petition, signal: AbortSignal): Promise<{ maxOutputTokens?: number }> {
    holdClocks(member, true);
    return this.#admit(member, request, signal).finally(() => holdClocks(member, false));
  }

  async #admit(
    member: Member,
    { sharedPrefix, inputTokens }: Petition,
    signal: AbortSignal,
  ): Promise<{ maxOutputTokens?: number }> {
    const { state, supervisor, ledger, recess } = this.parts;
    const { address, priority } = member;
    const { admission, health } = this.#lineOf(member);
    const facts = state.agent(address);
    while (!signal.aborted) {
      const verdict = await ledger.claim(member, modelOf(member), inputTokens, signal);
      if ('error' in verdict && verdict.payer !== ROOT) throw verdict.error;
      if ('error' in verdict) recess.call(verdict.error);
      if (!recess.isCalled) await admission.enter(address, priority, sharedPrefix, signal);

      // A request may have queued for minutes, and what has happened meanwhile holds it too.
      const refusal = health.refusalOf(modelOf(member).name);
      if (!('error' in verdict || recess.isCalled || facts.paused || refusal || signal.aborted)) {
        await ledger.reserve(address);
        return verdict;
      }
      this.#pass(member, UNSENT);
      if (recess.isCalled) await recess.strand(address, signal);
      else if (refusal) throw MycoError.fromJSON(refusal);
      else await supervisor.admit(member, signal);
    }
    return {};
  }

  hear(member: Member, news: RequestNews): void {
    this.#lineOf(member).health.hear(member.address, modelOf(member).name, news);
    // Until it is admitted again.
    if (news.kind === 'throttled') holdClocks(member, true);
    this.#pass(member, news);
  }

  /** Its reply is on record, or its agent has died, perhaps with a request in flight. */
  settle(member: Member): void {
    holdClocks(member, false);
    this.#pass(member, { kind: 'failed', mayHaveCost: true });
  }

  /** Resolves at once if the failure is the agent's own, and otherwise only when `signal` aborts. */
  async giveUp(member: Member, error: ErrorInfo, signal: AbortSignal): Promise<void> {
    const { state, recess, isResumed, maxRetries } = this.parts;
    const [agent, model] = [member.address, modelOf(member).name];
    const isRepeated = state.agent(agent).retries > maxRetries;
    const mayComeOfResume = isResumed && (model === state.terms.model || error.code === 'AuthenticationFailed');
    if (!this.#lineOf(member).health.shouldPause({ agent, model, error, isRepeated, mayComeOfResume })) return;
    recess.call(MycoError.fromJSON(error));
    holdClocks(member, true);
    await recess.strand(agent, signal);
    holdClocks(member, false);
  }

  close(): void {
    for (const { admission } of this.#lines.values()) admission.close();
  }

  /** Passes news on to the queue and the ledger. */
  #pass(member: Member, news: RequestNews): void {
    this.#lineOf(member).admission.hear(member.address, news);
    if ('mayHaveCost' in news) this.parts.ledger.close(member.address, news);
  }

  #lineOf({ model }: Member): Line {
    const provider = model?.provider?.name;
    const line = this.#lines.get(provider) ?? {
      admission: new Admission(),
      health: new ProviderHealth(),
    };
    this.#lines.set(provider, line);
    return line;
  }
}

/** A wait for money or for the provider is no task's doing. */
function holdClocks(member: Member, held: boolean): void {
  for (const each of [member, ...ancestorsOf(member)]) each.holdClock?.(`request of ${member.address}`, held);
}
