/* Records what an external agent says that it has used. */
import type { Usage as TurnUsage, UsageUpdate } from '@agentclientprotocol/sdk/unstable';
import { NO_USAGE } from '../../core/usage.ts';
import type { AcpContext } from './context.ts';
import type { Transcriber } from './transcriber.ts';

export class UsageMeter {
  /** The agent's running total, as far as it has been recorded. */
  #totalUsd = 0;
  #contextTokens: number | undefined;

  constructor(
    private readonly context: AcpContext,
    private readonly transcriber: Transcriber,
  ) {}

  beginProcess(): void {
    const { profile, facts } = this.context;
    this.#totalUsd = profile.forgetsCost ? 0 : (facts.externalSession?.totalUsd ?? 0);
  }

  add({ used: contextTokens, cost }: UsageUpdate): void {
    this.#contextTokens = contextTokens;
    if (cost?.currency.toUpperCase() !== 'USD' || cost.amount < 0) return;
    const totalUsd = cost.amount;
    // A total that has fallen has started again from zero.
    const costUsd = totalUsd < this.#totalUsd ? totalUsd : totalUsd - this.#totalUsd;
    this.#totalUsd = totalUsd;
    const agent = this.context.agent.address;
    this.transcriber.write({ type: 'external.usage', agent, usage: { ...NO_USAGE, costUsd }, totalUsd, contextTokens });
  }

  /** Records the tokens of a turn. Resolves with whether the agent reports its cost, which is otherwise recorded as unknown. */
  async endTurn(tokens: TurnUsage | null | undefined): Promise<boolean> {
    const { context, transcriber } = this;
    await transcriber.settled();
    const isCounted = context.profile.reportsCost === true || context.facts.externalSession?.totalUsd !== undefined;
    const usage = {
      inputTokens: tokens?.inputTokens ?? 0,
      outputTokens: tokens?.outputTokens ?? 0,
      cacheReadTokens: tokens?.cachedReadTokens ?? 0,
      cacheWriteTokens: tokens?.cachedWriteTokens ?? 0,
      costUsd: isCounted ? 0 : null,
    };
    transcriber.write({
      type: 'external.usage',
      agent: context.agent.address,
      usage,
      contextTokens: this.#contextTokens,
    });
    return isCounted;
  }
}
