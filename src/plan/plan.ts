/* The parsed plan that the rest of myco works with, and the collector of a plan's warnings and errors. */
import { MycoError } from '../core/errors.ts';
import type { FailFirst } from '../core/evidence.ts';

export type TaskOrdering = 'declared' | 'sequential';

export type Dialect =
  | 'myco'
  | 'stories'
  | 'summary'
  | 'cursor'
  | 'execplan'
  | 'table'
  | 'superpowers'
  | 'spec-kit'
  | 'kiro'
  | 'openspec'
  | 'ralph'
  | 'checklist'
  | 'plan-mode'
  | 'headings'
  | 'todo'
  | 'document';

/** A task's `verify: none`. No gate rejects the work, but the work merges only once the plan's gate passes. */
export const NO_GATE = 'none';
/** A plan's `setup: none`. No setup command runs, and none is inferred. */
export const NO_SETUP = 'none';

/** Where the plan file says whether a task is done: the `x` of `[x]`, a status cell, or a JSON value. */
export interface DoneMark {
  /** 1-based line number. */
  line: number;
  /** 0-based column, in characters of the decoded line. */
  column: number;
  length: number;
  done: boolean;
  /** The text that replaces the mark to change it from open to done, or from done to open. */
  opposite: string;
}

/** Dependencies that have the same reason. The tasks of a stage share one object, which keeps wide stages cheap. */
export interface Wait {
  after: string[];
  reason: string;
  /** True if the plan states these dependencies; false if they follow from its layout or schedule. */
  declared: boolean;
}

export interface Task {
  id: string;
  title: string;
  /** 1-based line on which the task starts. */
  line: number;
  done: boolean;
  /** Set if the task runs only when `--only` names it. Says why: "optional", "manual", "blocked" and so on. */
  optionalReason?: string;
  /** The marks to tick when the task is done. Empty if the dialect has none. */
  marks: DoneMark[];
  /** The text under the task's title, without the `- name: value` fields. */
  body: string;
  /** Ids of the tasks that must end before this one starts, whether stated or implied by the order. */
  after: string[];
  /** The dependencies of `after`, grouped by reason. */
  waits: Wait[];
  files: string[];
  /** The paths that the plan lists in this task's `files:` field. Any others in `files` were found in the task's text. */
  statedFiles?: string[];
  /** The task's own gate command, or `NO_GATE`. */
  verify?: string;
  /** A command to run in place of a worker. */
  run?: string;
  /** Another plan file, to run in place of a worker. */
  plan?: string;
  role?: string;
  /** The external agent that does the task. `model` is then that agent's own name for a model. */
  agent?: string;
  model?: string;
  host?: string;
  timeoutSeconds?: number;
  budgetUsd?: number;
  /** Whether the task is reviewed, or the model that reviews it. */
  review?: boolean | string;
  failFirst?: FailFirst;
  /** The models that try the task afresh, in turn, if it fails. */
  escalate?: string[];
}

/** The settings in a plan's front matter. */
export interface PlanSettings {
  agent?: string;
  setup?: string;
  verify?: string;
  copy?: string[];
  protect?: string[];
  order?: TaskOrdering;
  accept?: string;
  review?: boolean | string;
  strict?: boolean;
  fail_first?: FailFirst;
  escalate?: string[];
}

export interface PlanWarning {
  line: number;
  message: string;
}

/** A parent checkbox, such as `2.` above `2.1` and `2.2`. It is no task, and is ticked once its subtasks are done. */
export interface TaskGroup {
  mark: DoneMark;
  subtasks: string[];
}

export interface IgnoredBox {
  line: number;
  text: string;
  reason: string;
  /** Set for a plain bullet, which has no checkbox. */
  plain?: true;
}

export interface Plan {
  /** The plan's file name, as errors and warnings show it. */
  file: string;
  dialect: Dialect;
  settings: PlanSettings;
  /** The plan's text outside its tasks, which goes into every worker's prompt. */
  context: string;
  /** All tasks, done ones included, in the order that the plan lists or ranks them. */
  tasks: Task[];
  groups: TaskGroup[];
  /** Checkboxes that are neither a task nor a parent of tasks, and plain bullets found among the tasks. */
  ignored: IgnoredBox[];
  warnings: PlanWarning[];
}

/** Collects the warnings about a plan, and builds its `PlanInvalid` errors. Lines are 1-based. */
export class Diagnostics {
  readonly warnings: PlanWarning[] = [];

  constructor(readonly file: string) {}

  warn(line: number, message: string): void {
    this.warnings.push({ line, message });
  }

  invalid(line: number, message: string, hint?: string): MycoError {
    return new MycoError('PlanInvalid', `${this.file}:${line}: ${message}`, { hint });
  }

  tooLarge(line: number, limit: string): MycoError {
    return this.invalid(line, `the plan has over ${limit}.`, 'Split it into several.');
  }
}
