import * as z from 'zod';
import { usageSchema } from '../../core/usage.ts';
import type { AgentFacts } from '../../rollout/agent-facts.ts';

/** What one agent has used of one model. */
export const spendingSchema = z.object({ agent: z.string(), model: z.string(), usage: usageSchema });
export type Spending = z.infer<typeof spendingSchema>;

export function spendingOf(agents: Iterable<AgentFacts>): Spending[] {
  return [...agents].flatMap(({ address, usageByModel }) =>
    [...usageByModel].map(([model, usage]) => ({ agent: address, model, usage })),
  );
}
