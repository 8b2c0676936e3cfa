import { readPlanFile } from '../orchestrator/plan-file.ts';
import { selectTasks } from '../orchestrator/selection.ts';
import type { PlanWarning } from '../plan/plan.ts';
import { checkOptions, type PlanQuery } from './options.ts';

export interface PlanPreview {
  dialect: string;
  /** In file order, done ones included. */
  tasks: {
    id: string;
    title: string;
    line: number;
    done: boolean;
    optional: boolean;
    /** Whether a run with the same options would start it. */
    selected: boolean;
    after: string[];
    files: string[];
  }[];
  warnings: PlanWarning[];
}

/** How a plan will be read. It needs no config, model or git. */
export function previewPlan(query: PlanQuery): PlanPreview {
  checkOptions(query);
  const { plan } = readPlanFile(query.plan, query.cwd ?? process.cwd(), query.order);
  const { tasks, warnings } = selectTasks(plan, query.only);
  const selected = new Set(tasks.map(({ id }) => id));
  return {
    dialect: plan.dialect,
    tasks: plan.tasks.map(({ id, title, line, done, after, files }) => ({
      id,
      title,
      line,
      done,
      optional: false,
      selected: selected.has(id),
      after,
      files,
    })),
    warnings,
  };
}
