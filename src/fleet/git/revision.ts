import * as z from 'zod';
import { resolvedPlanSchema, retriedEntry } from '../../rollout/plan-records.ts';
import type { StagingRepo } from './staging-repo.ts';

/** A run's plan after the user's edits and retries. Each revision is complete, so only the latest is ever needed. */
const revisionSchema = z.object({
  plan: resolvedPlanSchema,
  /** Every `task.retried` that the user has asked for, oldest first. */
  retries: z.array(retriedEntry),
});
export type Revision = z.infer<typeof revisionSchema>;

export async function readRevision(staging: StagingRepo, commit: string): Promise<Revision> {
  await staging.fetchCommits([commit]);
  const [revision] = await staging.read([commit], revisionSchema);
  return revision as Revision;
}
