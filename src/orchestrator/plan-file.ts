import { readFileSync, realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { writeAtomically } from '../core/atomic-write.ts';
import { errnoOf, messageOf, MycoError } from '../core/errors.ts';
import { parsePlan } from '../plan/parse.ts';
import type { Order, Plan, Task } from '../plan/plan.ts';
import { tick } from '../plan/tick.ts';

const MAX_PLAN_BYTES = 8 * 1024 * 1024;

export interface PlanFile {
  /** Absolute, with links resolved. */
  path: string;
  plan: Plan;
}

export function readPlanFile(name: string, cwd: string, order?: Order): PlanFile {
  const { path, bytes } = load(name, resolve(cwd, name));
  return { path, plan: parsePlan(name, bytes, order) };
}

/** Ticks or clears the boxes of tasks in the file as it is now, since the user may have edited it. Returns those that it no longer has. */
export function markTasks({ path, plan }: PlanFile, tasks: Task[], ticked: boolean): Task[] {
  const { bytes } = load(plan.file, path);
  const current = new Map(parsePlan(plan.file, bytes, 'declared').tasks.map((task) => [task.id, task]));
  const isStillThere = ({ id, title }: Task): boolean => current.get(id)?.title === title;
  const wrong = tasks
    .filter(isStillThere)
    .flatMap(({ id }) => current.get(id) ?? [])
    .filter(({ done }) => done !== ticked);
  if (wrong.length > 0) writeAtomically(path, tick(bytes, new Set(wrong.map(({ line }) => line)), ticked));
  return tasks.filter((task) => !isStillThere(task));
}

function load(name: string, path: string): { path: string; bytes: Buffer } {
  const unreadable = (reason: string): MycoError =>
    new MycoError('PlanInvalid', `${name}: ${reason}.`, { hint: 'Give the path of a Markdown file that lists tasks.' });
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw unreadable('this is not a file');
    if (stats.size > MAX_PLAN_BYTES) throw unreadable('the file is over 8 MB');
    return { path: realpathSync(path), bytes: readFileSync(path) };
  } catch (error) {
    if (error instanceof MycoError) throw error;
    throw unreadable(errnoOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error));
  }
}
