import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/text.ts';
import { subgraph } from '../plan/graph.ts';
import type { Plan, PlanWarning, Task, Wait } from '../plan/plan.ts';

const MOST_NAMED = 5;

export interface Selection {
  /** The tasks to run. Their dependencies are limited to other tasks in this list. */
  tasks: Task[];
  /** The plan's own warnings, followed by those about this selection. */
  warnings: PlanWarning[];
}

/** Selects the open tasks that are not optional or set aside or, given `only`, the open tasks that it names. */
export function selectTasks(plan: Plan, only?: string[]): Selection {
  const byId = new Map(plan.tasks.map((task) => [task.id, task]));
  const unknown = only?.find((id) => !byId.has(id));
  if (unknown !== undefined) {
    const hint = `\`myco orchestrate --dry-run ${plan.file}\` lists its tasks.`;
    throw new MycoError('UsageInvalid', `--only names "${unknown}", which is not a task of ${plan.file}.`, { hint });
  }

  const named = only && new Set(only);
  const isWanted = (task: Task): boolean => !task.done && (named?.has(task.id) ?? !task.optionalReason);
  const tasks = subgraph(plan.tasks, isWanted);
  const unselected = new Map(plan.tasks.filter((task) => !task.done && !isWanted(task)).map((task) => [task.id, task]));
  const own = [...skippedDependencyWarnings(plan.tasks.filter(isWanted), unselected), ...noCheckboxWarnings(tasks)];
  if (tasks.length === 0 && !only) own.push(...allSetAsideWarnings(plan));
  return { tasks, warnings: [...plan.warnings, ...own] };
}

/** Warns of open dependencies that will not run. A dependency that is set aside counts only if the plan declares it explicitly. */
function skippedDependencyWarnings(wanted: Task[], unselected: Map<string, Task>): PlanWarning[] {
  const missed = new Map<Wait, Task[]>();
  const missedIn = (wait: Wait): Task[] => {
    const tasks =
      missed.get(wait) ??
      wait.after
        .flatMap((id) => unselected.get(id) ?? [])
        .filter(({ optionalReason }) => wait.declared || !optionalReason);
    missed.set(wait, tasks);
    return tasks.slice(0, MOST_NAMED);
  };
  return wanted.flatMap(({ id, line, waits }) =>
    [...new Set(waits.flatMap(missedIn))].map((other) => ({
      line,
      message: `"${id}" will run without "${other.id}", which is ${other.optionalReason ? `set aside (${other.optionalReason})` : 'open but not in --only'}.`,
    })),
  );
}

function noCheckboxWarnings(tasks: Task[]): PlanWarning[] {
  const unmarked = tasks.filter(({ marks }) => marks.length === 0);
  if (!unmarked[0]) return [];
  const ids = unmarked.map(({ id }) => id);
  const message = `the plan has no mark to say that a task is done, so without a commit of each a second run would repeat ${someOf(ids, MOST_NAMED)}.`;
  return [{ line: unmarked[0].line, message }];
}

function allSetAsideWarnings({ tasks }: Plan): PlanWarning[] {
  const open = tasks.filter(({ done }) => !done);
  if (!open[0]) return [];
  const ids = open.slice(0, MOST_NAMED).map(({ id }) => id);
  const message = `every open task is optional or set aside, so none will run. Name those that you want, as in --only ${ids.join(',')}`;
  return [{ line: open[0].line, message }];
}
