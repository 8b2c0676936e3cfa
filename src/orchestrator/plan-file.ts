import { readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { writeAtomically } from '../core/atomic-write.ts';
import { errnoOf, messageOf, MycoError } from '../core/errors.ts';
import { withMarks } from '../plan/marking.ts';
import { parsePlan } from '../plan/parse.ts';
import type { Order, Plan, Task } from '../plan/plan.ts';
import type { Commission, TaskOrder } from '../rollout/plan-records.ts';

const MAX_PLAN_BYTES = 8 * 1024 * 1024;

export interface PlanFile {
  /** Absolute, with links resolved. */
  path: string;
  plan: Plan;
  /** The plans that its open tasks include, by task id. */
  included: Map<string, PlanFile>;
}

/** Reads a plan and all that it includes. An included path is taken from the folder of the plan that names it. */
export function readPlanFile(name: string, cwd: string, order?: Order, includedBy: PlanFile[] = []): PlanFile {
  const { path, bytes } = load(name, resolve(cwd, name));
  if (includedBy.some((outer) => outer.path === path)) {
    const ring = [...includedBy.map(({ plan }) => plan.file), name].join(' includes ');
    throw new MycoError('PlanInvalid', `a plan includes itself, in a cycle: ${ring}.`, {
      hint: 'Remove one of those `plan` fields.',
    });
  }
  const file: PlanFile = { path, plan: parsePlan(name, bytes, order), included: new Map() };
  for (const task of file.plan.tasks) {
    if (!task.plan || task.done) continue;
    try {
      const inner = isAbsolute(task.plan) ? task.plan : join(dirname(name), task.plan);
      file.included.set(task.id, readPlanFile(inner, cwd, undefined, [...includedBy, file]));
    } catch (error) {
      throw blamedOn(task, name, error);
    }
  }
  return file;
}

/** What is wrong with something that a task names is said with the task's line. */
export function blamedOn({ line }: Task, file: string, error: unknown): unknown {
  return error instanceof MycoError
    ? new MycoError('PlanInvalid', `${file}:${line}: ${error.message}`, { hint: error.hint })
    : error;
}

/**
 * Marks tasks done or open in the file as it is now, since the user may have edited it. Returns those that it no longer
 * has. A task that has no mark in its dialect is left as it is.
 */
export function markTasks({ path, name }: Commission, tasks: TaskOrder[], ticked: boolean): TaskOrder[] {
  const { bytes } = load(name, path);
  const plan = parsePlan(name, bytes, 'declared');
  const titles = new Map(plan.tasks.map(({ id, title }) => [id, title]));
  const isStillThere = ({ id, title }: TaskOrder): boolean => titles.get(id) === title;
  const marked = withMarks(bytes, plan, new Set(tasks.filter(isStillThere).map(({ id }) => id)), ticked);
  if (!marked.equals(bytes)) writeAtomically(path, marked);
  return tasks.filter((task) => !isStillThere(task));
}

/** Those of its tasks that are ticked in the file as it is now; none, if that can no longer be read. */
export function tickedNow({ path, name, tasks }: Commission): TaskOrder[] {
  try {
    const plan = parsePlan(name, load(name, path).bytes, 'declared');
    const ticked = new Set(plan.tasks.flatMap(({ id, done }) => (done ? [id] : [])));
    return tasks.filter(({ id }) => ticked.has(id));
  } catch (error) {
    if (error instanceof MycoError) return [];
    throw error;
  }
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
