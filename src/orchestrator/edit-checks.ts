/* Finds the edits of a running plan that cannot be followed safely. */

import { MycoError } from '../core/errors.ts';
import { slugOf } from '../plan/ids.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import { PlanState } from './plan-state.ts';

type Named = Pick<TaskSpec, 'id' | 'title'>;

/**
 * Throws if an edit changes the id of a task that is done or has begun, which would then run twice.
 * That happens when ids are positions and a task is inserted above it.
 */
export function refuseIfRenumbered(settled: Named[], before: Named[], edited: Named[]): void {
  const has = (tasks: Named[], { id, title }: Named): boolean =>
    tasks.some((each) => each.id === id && each.title === title);
  for (const task of settled) {
    const moved = edited.find((each) => each.title === task.title && !has(before, each));
    if (!moved || has(edited, task)) continue;
    const message = `It gives ${task.id}, which has begun, the id ${moved.id}. Give it back its id, and add new tasks at the end.`;
    throw new MycoError('PlanInvalid', message);
  }
}

/** Maps the new id of each retitled task to its old id. An id made from a title changes with it, so tasks are matched by position. */
export function findRetitled(before: Named[], edited: Named[], vanished: string[]): Map<string, string> {
  const known = new Set(before.map(({ id }) => id));
  return new Map(
    edited.flatMap(({ id, title }, place) => {
      const old = before[place];
      return old && vanished.includes(old.id) && !known.has(id) && id === slugOf(title) ? [[id, old.id]] : [];
    }),
  );
}

/** Throws if the edited plan forms a cycle together with the edges that workers have asked for with `needs`. */
export function refuseIfCycle(tasks: TaskSpec[], needsOf: (id: string) => string[]): void {
  const graph = new PlanState(tasks);
  for (const { id } of tasks) {
    const needs = needsOf(id).filter((other) => graph.task(other));
    const [behind] = needs.length > 0 ? graph.tasksBehind(id).filter((task) => needs.includes(task.id)) : [];
    if (behind) throw new MycoError('PlanInvalid', `${behind.id} cannot wait for ${id}, whose worker needs it first.`);
    if (needs.length > 0) graph.addEdges(id, needs);
  }
}
