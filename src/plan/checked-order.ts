/* Replaces the order that the parser guessed with the one that a planner found. */
import { findCycle } from './graph.ts';
import { GUESS_REASON, GUESS_WARNING } from './guessed-order.ts';
import type { Plan, PlanWarning, Task } from './plan.ts';

/** For each task that a planner saw, the tasks that it needs and the files that it will change. */
export type CheckedOrder = Pick<Task, 'id' | 'after' | 'files'>[];

export function isGuessWarning({ message }: PlanWarning): boolean {
  return message.startsWith(GUESS_WARNING);
}

/** The plan with its guessed dependencies replaced by `order`. Stated dependencies stay. Undefined if the result has a cycle. */
export function withCheckedOrder(plan: Plan, order: CheckedOrder): Plan | undefined {
  const checked = new Map(order.map((task) => [task.id, task]));
  const ids = new Set(plan.tasks.map(({ id }) => id));
  const tasks = plan.tasks.map((task): Task => {
    const found = checked.get(task.id);
    if (!found) return task;
    // A guess about a task that the planner never saw, such as one added since, still stands.
    const kept = task.waits.map((wait) =>
      wait.reason.startsWith(GUESS_REASON) ? { ...wait, after: wait.after.filter((id) => !checked.has(id)) } : wait,
    );
    const added = { after: found.after.filter((id) => ids.has(id)), reason: 'found by the planner', declared: false };
    const waits = [...kept, added].filter(({ after }) => after.length > 0);
    const after = [...new Set(waits.flatMap((wait) => wait.after))];
    return { ...task, waits, after, files: [...new Set([...task.files, ...found.files])] };
  });
  if (findCycle(tasks).length > 0) return undefined;
  return { ...plan, tasks, warnings: plan.warnings.filter((warning) => !isGuessWarning(warning)) };
}
