/* Reads a plan file with the plans that it includes, and writes its checkboxes. */
import { realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import { repositoryAround } from '../config/repository.ts';
import { writeAtomically } from '../core/atomic-write.ts';
import { MycoError, orElse } from '../core/errors.ts';
import { ANYWHERE, UnreadableFile, readRequiredFile, rootFor } from '../core/project-file.ts';
import { withTasksMarked } from '../plan/write-checkboxes.ts';
import { parsePlan } from '../plan/parse.ts';
import type { TaskOrdering, Plan, Task } from '../plan/plan.ts';
import { ONLY_TASKS } from '../plan/agent-names.ts';
import type { ResolvedPlan, PlanTasks, TaskSpec } from '../rollout/plan-records.ts';
import type { OtherWork } from '../task/other-work.ts';

const MAX_PLAN_BYTES = 8 * 1024 * 1024;
const MAX_TOTAL_BYTES = 32 * 1024 * 1024;
const MAX_PLANS = 1000;
const MAX_INCLUDE_DEPTH = 20;

export interface PlanFile {
  /** The file's absolute path, with symlinks resolved. */
  path: string;
  plan: Plan;
  /** What `stampOf` gave when the file was read. */
  stamp: string;
  /** The reports of the tasks that are done, the most useful first. */
  reports?: OtherWork[];
  /** The plans that this plan's open tasks include, by task id. */
  included: Map<string, PlanFile>;
  /** By task id, the commit of each task that is unticked in the file but counts as done because it has landed. */
  landed?: Map<string, string>;
}

export interface PlanReader {
  /** The folder that the plan is started in. */
  cwd: string;
  /** The names of the external agents that the plan may choose. */
  agents: readonly string[];
}

/** Reads a plan and every plan that it includes. An included path is relative to the folder of the plan that names it. */
export function readPlanFile(name: string, { cwd, agents }: PlanReader, order?: TaskOrdering): PlanFile {
  const project = repositoryAround(resolve(cwd)) ?? resolve(cwd);
  return readWithIncluded(name, { cwd, agents, project, plans: 0, bytes: 0 }, [], order);
}

/** What one call of `readPlanFile` has read so far. A plan that is included twice counts twice. */
interface ReadProgress extends PlanReader {
  project: string;
  plans: number;
  bytes: number;
}

function readWithIncluded(name: string, progress: ReadProgress, parents: PlanFile[], order?: TaskOrdering): PlanFile {
  const { cwd, agents, project } = progress;
  // The user may name a plan anywhere, but a plan of the project may include only the project's files.
  const isNamedByProject = parents.some((outer) => rootFor(outer.path, project) === project);
  const named = resolve(cwd, name);
  const stamp = stampOf(named);
  const { path, bytes } = readPlanBytes(name, named, isNamedByProject ? project : rootFor(named, project));
  progress.plans++;
  progress.bytes += bytes.length;
  if (progress.plans > MAX_PLANS || progress.bytes > MAX_TOTAL_BYTES || parents.length > MAX_INCLUDE_DEPTH) {
    const limits = `${MAX_PLANS} files, ${MAX_TOTAL_BYTES / 1024 / 1024} MB or ${MAX_INCLUDE_DEPTH} levels`;
    throw new MycoError('PlanInvalid', `a plan and those that it includes may not exceed ${limits}.`, {
      hint: 'Run some of the included plans by themselves.',
    });
  }
  if (parents.some((outer) => outer.path === path)) {
    const cycle = [...parents.map(({ plan }) => plan.file), name].join(' includes ');
    throw new MycoError('PlanInvalid', `a plan includes itself, in a cycle: ${cycle}.`, {
      hint: 'Remove one of those `plan` fields.',
    });
  }
  const file: PlanFile = { path, stamp, plan: parsePlan(name, bytes, order, agents), included: new Map() };
  for (const task of file.plan.tasks) {
    if (!task.plan || task.done) continue;
    try {
      const inner = isAbsolute(task.plan) ? task.plan : join(dirname(name), task.plan);
      file.included.set(task.id, readWithIncluded(inner, progress, [...parents, file]));
    } catch (error) {
      throw atTaskLine(task, name, error);
    }
  }
  return file;
}

/** A value that changes whenever the file does. */
export function stampOf(path: string): string {
  const { ino, size, ctimeMs } = orElse(undefined, () => statSync(path)) ?? {};
  return `${ino} ${size} ${ctimeMs}`;
}

/** Turns an error about something that a task names, such as a model or a plan, into `PlanInvalid` with the task's file and line. */
export function atTaskLine({ line }: Task, file: string, error: unknown): unknown {
  return error instanceof MycoError
    ? new MycoError('PlanInvalid', `${file}:${line}: ${error.message}`, { hint: error.hint })
    : error;
}

/**
 * Ticks or clears tasks in the plan file, which is read again because the user may have edited it. Returns the tasks
 * that the file no longer has. A task that has no checkbox in its dialect is left as it is.
 */
export function writeCheckboxes(planTasks: PlanTasks, ticked: boolean): PlanTasks['tasks'] {
  const bytes = rereadPlan(planTasks.name, planTasks.path);
  const { marked, missing } = withCheckboxes(bytes, planTasks, ticked);
  if (!marked.equals(bytes)) writeAtomically(planTasks.path, marked);
  return missing;
}

/** A plan's bytes with these tasks ticked or cleared, and those of the tasks that it no longer has. */
export function withCheckboxes(
  bytes: Buffer,
  { name, tasks }: PlanTasks,
  ticked: boolean,
): { marked: Buffer; missing: PlanTasks['tasks'] } {
  const plan = parsePlan(name, bytes, 'declared', ONLY_TASKS);
  const titles = new Map(plan.tasks.map(({ id, title }) => [id, title]));
  const isStillThere = ({ id, title }: PlanTasks['tasks'][number]): boolean => titles.get(id) === title;
  const marked = withTasksMarked(bytes, plan, new Set(tasks.filter(isStillThere).map(({ id }) => id)), ticked);
  return { marked, missing: tasks.filter((task) => !isStillThere(task)) };
}

/** The plan's tasks that are ticked in the file now. Empty if the file can no longer be read. */
export function tickedNow({ path, name, tasks }: ResolvedPlan): TaskSpec[] {
  try {
    const plan = parsePlan(name, rereadPlan(name, path), 'declared', ONLY_TASKS);
    const ticked = new Set(plan.tasks.flatMap(({ id, done }) => (done ? [id] : [])));
    return tasks.filter(({ id }) => ticked.has(id));
  } catch (error) {
    if (error instanceof MycoError) return [];
    throw error;
  }
}

function readPlanBytes(name: string, path: string, root: string): { path: string; bytes: Buffer } {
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

/** Reads a plan again. The location is checked again too, because `path` may have become a symlink since the run began. */
export function rereadPlan(name: string, path: string): Buffer {
  return readPlanBytes(name, path, repositoryAround(dirname(path)) ?? ANYWHERE).bytes;
}
