/* The states that an agent can be in, and the outcomes of an assignment. */
import * as z from 'zod';
import { errorInfoSchema, type ErrorInfo } from './errors.ts';

export const agentStateSchema = z.enum([
  'queued',
  'think',
  'act',
  'observe',
  'await-approval',
  'idle',
  'waiting',
  'paused',
  'done',
  'failed',
  'cancelled',
]);
export type AgentState = z.infer<typeof agentStateSchema>;

/** How an agent's assignment ended. */
export const outcomeSchema = z.discriminatedUnion('status', [
  z.object({
    status: z.literal('done'),
    summary: z.string(),
    /** Whether the agent called the `report` tool, rather than just ending its turn. */
    reported: z.boolean(),
  }),
  z.object({ status: z.enum(['failed', 'cancelled']), error: errorInfoSchema }),
]);
export type Outcome = z.infer<typeof outcomeSchema>;

export function endedBy(error: ErrorInfo): Exclude<Outcome, { status: 'done' }> {
  return { status: error.code === 'Cancelled' ? 'cancelled' : 'failed', error };
}

/** Appends what an agent said after it had failed to the error's message. The status stays the same. */
export function withLaterRemark({ status, error }: Exclude<Outcome, { status: 'done' }>, words: string): Outcome {
  return { status, error: { ...error, message: `${error.message}\nAfterwards it said: ${words}` } };
}
