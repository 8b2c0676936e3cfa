import { realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { repositoryAround } from '../config/repository.ts';
import { writeAtomically } from '../core/atomic-write.ts';
import { MycoError } from '../core/errors.ts';
import { ANYWHERE, UnreadableFile, readRequiredFile, rootFor } from '../core/project-file.ts';
import { withMarks } from '../plan/write-checkboxes.ts';
import { parsePlan } from '../plan/parse.ts';
import type { TaskOrdering, Plan, Task } from '../plan/plan.ts';
import type { ResolvedPlan, PlanTasks, TaskSpec } from '../rollout/plan-records.ts';

const MAX_PLAN_BYTES = 8 * 1024 * 1024;
const MAX_TOTAL_BYTES = 32 * 1024 * 1024;
const MAX_PLANS = 1000;
const MAX_INCLUDE_DEPTH = 20;

export interface PlanFile {
  /** Absolute, with links resolved. */
  path: string;
  plan: Plan;
  /** The plans that its open tasks include, by task id. */
  included: Map<string, PlanFile>;
  /** The commits of the tasks that are open in the file, and are read as done because they have landed. By task id. */
  landed?: Map<string, string>;
}

/** Reads a plan and all that it includes. An included path is taken from the folder of the plan that names it. */
export function readPlanFile(name: string, cwd: string, order?: TaskOrdering): PlanFile {
  const project = repositoryAround(resolve(cwd)) ?? resolve(cwd);
  const reading: Reading = { cwd, project, plans: 0, bytes: 0 };
  return readWithIncluded(name, reading, [], order);
}

/** What one call of `readPlanFile` has read so far. A plan that is included twice counts twice. */
interface Reading {
  cwd: string;
  project: string;
  plans: number;
  bytes: number;
}

function readWithIncluded(name: string, reading: Reading, includedBy: PlanFile[], order?: TaskOrdering): PlanFile {
  const { cwd, project } = reading;
  // The user may name a plan anywhere, but a plan of the project may include only the project's files.
  const isNamedByProject = includedBy.some((outer) => rootFor(outer.path, project) === project);
  const named = resolve(cwd, name);
  const { path, bytes } = load(name, named, isNamedByProject ? project : rootFor(named, project));
  reading.plans++;
  reading.bytes += bytes.length;
  if (reading.plans > MAX_PLANS || reading.bytes > MAX_TOTAL_BYTES || includedBy.length > MAX_INCLUDE_DEPTH) {
    const limits = `${MAX_PLANS} files, ${MAX_TOTAL_BYTES / 1024 / 1024} MB or ${MAX_INCLUDE_DEPTH} levels`;
    throw new MycoError('PlanInvalid', `a plan and those that it includes may not exceed ${limits}.`, {
      hint: 'Run some of the included plans by themselves.',
    });
  }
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
      file.included.set(task.id, readWithIncluded(inner, reading, [...includedBy, file]));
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
export function markTasks({ path, name, tasks }: PlanTasks, ticked: boolean): PlanTasks['tasks'] {
  const bytes = reload(name, path);
  const plan = parsePlan(name, bytes, 'declared');
  const titles = new Map(plan.tasks.map(({ id, title }) => [id, title]));
  const isStillThere = ({ id, title }: PlanTasks['tasks'][number]): boolean => titles.get(id) === title;
  const marked = withMarks(bytes, plan, new Set(tasks.filter(isStillThere).map(({ id }) => id)), ticked);
  if (!marked.equals(bytes)) writeAtomically(path, marked);
  return tasks.filter((task) => !isStillThere(task));
}

/** Those of its tasks that are ticked in the file as it is now; none, if that can no longer be read. */
export function tickedNow({ path, name, tasks }: ResolvedPlan): TaskSpec[] {
  try {
    const plan = parsePlan(name, reload(name, path), 'declared');
    const ticked = new Set(plan.tasks.flatMap(({ id, done }) => (done ? [id] : [])));
    return tasks.filter(({ id }) => ticked.has(id));
  } catch (error) {
    if (error instanceof MycoError) return [];
    throw error;
  }
}

function load(name: string, path: string, root: string): { path: string; bytes: Buffer } {
  try {
    const bytes = readRequiredFile(path, { root, maxBytes: MAX_PLAN_BYTES });
    return { path: realpathSync(path), bytes };
  } catch (error) {
    if (!(error instanceof UnreadableFile)) throw error;
    throw new MycoError('PlanInvalid', `${name}: ${error.message}.`, {
      hint: 'Give the path of a Markdown file that lists tasks. One outside the project must be named directly.',
    });
  }
}

/** `path` had its links resolved when the run began, but may have become one since. */
export function reload(name: string, path: string): Buffer {
  return load(name, path, repositoryAround(dirname(path)) ?? ANYWHERE).bytes;
}
