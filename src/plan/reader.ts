/* What a dialect's reader is given, and what it returns. */
import type { DataFile } from './data-file.ts';
import type { FrontMatter } from './front-matter.ts';
import type { LineSpan, Outline, Section } from './outline.ts';
import type { Diagnostics, Dialect, DoneMark, Task } from './plan.ts';

/** A task as a dialect's reader finds it. Ids are not final yet, so its links point at other `ParsedTask` objects. */
export interface ParsedTask extends LineSpan, Omit<Task, 'id' | 'line' | 'after' | 'waits'> {
  /** The id written in the plan, if there is one. */
  id?: string;
  /** The short form of the id that dependencies may use: `3` for `task-3`. */
  label?: string;
  /** Other titles by which a dependency may name this task. */
  names?: string[];
  section: Section;
  links: TaskLink[];
  /** Dependencies that are still text. `linkReferences` turns them into links. */
  references: Reference[];
  /** Other parts of the file that describe the task, such as the section that details a table row. */
  details?: LineSpan[];
  /** The lines that were read as the task's `- name: value` fields. */
  fields?: LineSpan[];
}

/** A dependency of one or more tasks on all the tasks in `to`. */
export interface TaskLink {
  to: ParsedTask[];
  reason: string;
  /**
   * `stated`: written on the task. `schedule`: from a schedule of all tasks, such as Kiro's waves. `layout`: implied by
   * position in the file. `order: declared` drops `layout` links, and `order: sequential` keeps only `stated` ones.
   */
  origin: 'stated' | 'schedule' | 'layout';
}

export interface Reference {
  text: string;
  line: number;
  /** Set if the text is prose, where "depends on" may be followed by things that are not tasks. */
  loose?: boolean;
  /** Set if the whole text is one id, so it must not be split into words or ranges. */
  exact?: boolean;
}

export interface PlanSource {
  file: string;
  outline: Outline;
  frontMatter: FrontMatter;
  /** Set for a JSON or YAML plan. The outline of such a plan is empty. */
  data?: DataFile;
  /** The names of the external agents that the plan may choose. */
  agents: readonly string[];
  diagnostics: Diagnostics;
}

export interface ReaderResult {
  dialect: Dialect;
  /** The tasks, in the order that the plan lists or ranks them. */
  tasks: ParsedTask[];
  groups?: { mark: DoneMark; subtasks: ParsedTask[] }[];
  /** Whether the tasks' links are the whole graph. If so, sections such as "Execution order" are not read. */
  statesOrder?: boolean;
  /** The lists of tasks whose order had to be guessed, because the plan does not state it. */
  guessed?: ParsedTask[][];
  /** The text for every worker's prompt. The default is the plan's text outside its tasks. */
  context?: string;
}

/** Reads a plan in one dialect. For a plan in any other dialect, it must return undefined and add no warning. */
export type DialectReader = (source: PlanSource) => ReaderResult | undefined;

export function newParsedTask(
  known: Pick<ParsedTask, 'start' | 'end' | 'section' | 'title'> & Partial<ParsedTask>,
): ParsedTask {
  return { done: false, marks: [], body: '', files: [], links: [], references: [], ...known };
}

export function spansOf(task: ParsedTask): LineSpan[] {
  return [task, ...(task.details ?? [])];
}

/** For each line of the file, the task that the line belongs to, if any. */
export function ownersOfLines(tasks: Iterable<ParsedTask>, { lines }: Outline): (ParsedTask | undefined)[] {
  const owners = Array.from<ParsedTask | undefined>({ length: lines.length });
  for (const task of tasks) for (const { start, end } of spansOf(task)) owners.fill(task, start, end);
  return owners;
}
