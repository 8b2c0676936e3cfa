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

/** What an agent's report wants the user to know, besides its summary. */
const reportNotes = { assumptions: z.array(z.string()).optional(), followUps: z.array(z.string()).optional() };

/** How an agent's assignment ended. */
export const outcomeSchema = z.discriminatedUnion('status', [
  z.object({
    status: z.literal('done'),
    summary: z.string(),
    /** Whether the agent called the `report` tool, rather than just ending its turn. */
    reported: z.boolean(),
    ...reportNotes,
  }),
  z.object({
    status: z.enum(['failed', 'cancelled']),
    error: errorInfoSchema,
    /** Set if the agent itself reported the failure. */
    summary: z.string().optional(),
    /** Set if the agent is blocked: by a question for the user, or by the tasks that it needs. */
    question: z.string().optional(),
    needs: z.array(z.string()).optional(),
    ...reportNotes,
  }),
]);
export type Outcome = z.infer<typeof outcomeSchema>;

export function endedBy(error: ErrorInfo): Exclude<Outcome, { status: 'done' }> {
  return { status: error.code === 'Cancelled' ? 'cancelled' : 'failed', error };
}

/** Appends what an agent said after it had failed to the error's message. The status stays the same. */
export function withLaterRemark(outcome: Exclude<Outcome, { status: 'done' }>, words: string): Outcome {
  const { error } = outcome;
  return { ...outcome, error: { ...error, message: `${error.message}\nAfterwards it said: ${words}` } };
}
