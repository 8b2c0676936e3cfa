/* What a check found about a task's work, or about a plan's merged whole. */

import * as z from 'zod';

/** The checks of a task, in the order in which its evidence lists them. */
export const TASK_CHECKS = [
  'gate',
  'report',
  'tests-kept',
  'gate-files',
  'stray-files',
  'kept-others-work',
  'fail-first',
  'review',
] as const;

export const evidenceSchema = z.object({
  check: z.enum([...TASK_CHECKS, 'accept']),
  /** `flagged` work was let through, and a person should read it. `skipped` work was not checked. */
  outcome: z.enum(['passed', 'failed', 'flagged', 'skipped']),
  detail: z.string(),
});
export type Evidence = z.infer<typeof evidenceSchema>;
export type CheckName = Evidence['check'];

/** What comes of tests that pass without their task's code: nothing, a flag, or a rejection. */
export const failFirstSchema = z.enum(['off', 'report', 'require']);
export type FailFirst = z.infer<typeof failFirstSchema>;
