import { MycoError } from '../core/errors.ts';
import { subgraph } from '../plan/graph.ts';
import type { Plan, PlanWarning, Task } from '../plan/plan.ts';

export interface Selection {
  /** The tasks to run, each waiting only for others among them. */
  tasks: Task[];
  /** The plan's own, and those about this choice. */
  warnings: PlanWarning[];
}

/** The open tasks of a plan, or those of them that `only` names. */
export function selectTasks(plan: Plan, only?: string[]): Selection {
  const byId = new Map(plan.tasks.map((task) => [task.id, task]));
  const unknown = only?.find((id) => !byId.has(id));
  if (unknown !== undefined) {
    const hint = `\`myco orchestrate --dry-run ${plan.file}\` lists its tasks.`;
    throw new MycoError('UsageInvalid', `--only names "${unknown}", which is not a task of ${plan.file}.`, { hint });
  }

  const isWanted = (task: Task): boolean => !task.done && (only?.includes(task.id) ?? true);
  const passedOver = plan.tasks.filter(isWanted).flatMap(({ id, line, after }) =>
    after
      .flatMap((other) => byId.get(other) ?? [])
      .filter((other) => !other.done && !isWanted(other))
      .map((other) => ({ line, message: `"${id}" will run without "${other.id}", which is open but not in --only.` })),
  );
  return { tasks: subgraph(plan.tasks, isWanted), warnings: [...plan.warnings, ...passedOver] };
}
