/* The models that a run uses on a fleet worker. */
import { withholdCredentialsOf, type Config } from '../../config/config.ts';
import { isExpected, orElse } from '../../core/errors.ts';
import { pickModel } from '../../models/resolve.ts';
import { modelsOf } from '../../orchestrator/resolve-plan.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';

/**
 * Keeps the credentials of all the run's models from tools. A session for one task, or for merges,
 * uses few of those models or none, but runs code that any of them wrote.
 */
export function withholdCredentialsOfRun({ tasks, reviewModel }: ResolvedPlan, config: Config): void {
  const own = config.settings.model ?? orElse(undefined, () => pickModel(config).name, isExpected);
  for (const name of new Set([own, reviewModel, ...tasks.flatMap(modelsOf)])) withholdCredentialsOf(name, config);
}
