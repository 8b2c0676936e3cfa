import type { DataFile } from './data-file.ts';
import type { FrontMatter } from './front-matter.ts';
import type { Outline, Section, Span } from './outline.ts';
import type { Diagnostics, Dialect, DoneMark, Task } from './plan.ts';

/** A task as its reader finds it: its id is not yet settled, and its edges point at other drafts. */
export interface ParsedTask extends Span, Omit<Task, 'id' | 'line' | 'after' | 'waits'> {
  /** The id that the plan gives it, if any. */
  id?: string;
  /** What the plan calls it by, where that is less than the id: `3` for `task-3`. */
  label?: string;
  /** Titles that a dependency may call it by. */
  names?: string[];
  section: Section;
  links: Link[];
  /** Text that names what it waits for. */
  references: Reference[];
  /** The other places that describe it. */
  annexes?: Span[];
  /** The lines that were read as its fields. */
  fields?: Span[];
}

export interface Link {
  to: ParsedTask[];
  reason: string;
  /**
   * `stated` by the plan, task by task; part of a `schedule` that the plan gives for all of them; or implied by the
   * `layout`. The order `declared` drops the last, and `sequential` the last two.
   */
  source: 'stated' | 'schedule' | 'layout';
}

export interface Reference {
  text: string;
  line: number;
  /** Running text, in which "depends on" may be followed by anything at all. */
  loose?: boolean;
  /** One id, whatever it is made of. */
  exact?: boolean;
}

export interface Source {
  file: string;
  outline: Outline;
  frontMatter: FrontMatter;
  /** Set for a plan that is not Markdown, whose outline is then empty. */
  data?: DataFile;
  diagnostics: Diagnostics;
}

export interface Reading {
  dialect: Dialect;
  /** In the order that the plan lists or ranks them. */
  drafts: ParsedTask[];
  groups?: { mark: DoneMark; members: ParsedTask[] }[];
  /** Whether it gives the whole graph, so that prose and diagrams about order are not read. */
  statesOrder?: boolean;
  /** Lists of tasks whose order the plan leaves open, so that it was guessed. */
  guessed?: ParsedTask[][];
  /** What every worker gets. The default is the text outside the tasks. */
  context?: string;
}

/** Gives nothing, and warns of nothing, unless the plan is in its dialect. */
export type Reader = (source: Source) => Reading | undefined;

export function newParsedTask(
  known: Pick<ParsedTask, 'start' | 'end' | 'section' | 'title'> & Partial<ParsedTask>,
): ParsedTask {
  return { done: false, marks: [], body: '', files: [], links: [], references: [], ...known };
}
