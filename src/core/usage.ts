import * as z from 'zod';

/** The tokens and cost of model calls. The counts never overlap: `inputTokens` leaves out cache reads and cache writes. */
export const usageSchema = z.object({
  inputTokens: z.number(),
  outputTokens: z.number(),
  cacheReadTokens: z.number(),
  cacheWriteTokens: z.number(),
  /** Null when the price is unknown, which is not the same as free. */
  costUsd: z.number().nullable(),
});
export type Usage = z.infer<typeof usageSchema>;
export type TokenCounts = Omit<Usage, 'costUsd'>;

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0, costUsd: 0 };

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    cacheReadTokens: a.cacheReadTokens + b.cacheReadTokens,
    cacheWriteTokens: a.cacheWriteTokens + b.cacheWriteTokens,
    costUsd: a.costUsd === null || b.costUsd === null ? null : a.costUsd + b.costUsd,
  };
}

export function promptTokens(tokens: TokenCounts): number {
  return tokens.inputTokens + tokens.cacheReadTokens + tokens.cacheWriteTokens;
}

/** Formats US dollars for a sentence, with more decimals under $1 so that less than a cent does not read as zero. */
export function dollars(usd: number): string {
  return `$${usd.toLocaleString('en-US', { minimumFractionDigits: 2, maximumFractionDigits: usd < 1 ? 6 : 2 })}`;
}

/** What is left of a budget, as one agent that draws on it sees it. */
export interface BudgetLeft {
  limitUsd: number;
  leftUsd: number;
  isOwn: boolean;
  /** The worst case of the agent's next request. The work pauses once less than this is left. */
  neededUsd: number;
  /** What a turn of the agent has cost on average. */
  turnUsd: number;
}
