import { MycoError } from '../core/errors.ts';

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

/** As a task's `verify`: no gate sends it back, but its work lands only once the plan's gate passes. */
export const NO_GATE = 'none';
/** As a plan's `setup`: run nothing, and infer nothing. */
export const NO_SETUP = 'none';

/** The text in the file that says whether something is done. */
export interface DoneMark {
  /** From 1. */
  line: number;
  /** From 0, in the decoded line. */
  column: number;
  length: number;
  done: boolean;
  /** What to write there to say the opposite. */
  opposite: string;
}

/** Edges that have one reason. The tasks of a stage share the object, so that wide stages stay cheap. */
export interface Wait {
  after: string[];
  reason: string;
  /** Whether the plan says so outright, where other edges follow from its layout. */
  declared: boolean;
}

export interface Task {
  id: string;
  title: string;
  /** The line that it starts on, from 1. */
  line: number;
  done: boolean;
  /** Why it runs only when it is asked for: it is optional, manual, blocked or out of scope. */
  aside?: string;
  /** Empty where the plan has no way to say that it is done. */
  marks: DoneMark[];
  /** What stands under the title, less the fields. */
  body: string;
  /** Every task that must end before this one starts, whether declared or implied by the order. */
  after: string[];
  /** The same edges, by reason. */
  waits: Wait[];
  files: string[];
  /** A gate of its own, or `NO_GATE`. */
  verify?: string;
  /** A command to run in place of a worker. */
  run?: string;
  /** Another plan file, to run in place of a worker. */
  plan?: string;
  role?: string;
  model?: string;
  host?: string;
  timeoutSeconds?: number;
  budgetUsd?: number;
}

/** What the front matter says. */
export interface PlanSettings {
  setup?: string;
  verify?: string;
  copy?: string[];
  protect?: string[];
  order?: TaskOrdering;
}

export interface PlanWarning {
  line: number;
  message: string;
}

/** A box that is no task itself, and is ticked once the tasks under it are done. */
export interface Group {
  mark: DoneMark;
  members: string[];
}

export interface IgnoredBox {
  line: number;
  text: string;
  reason: string;
  /** Set for a bullet that has no box. */
  plain?: true;
}

export interface Plan {
  /** The name that errors and warnings call it by. */
  file: string;
  dialect: Dialect;
  settings: PlanSettings;
  /** The text outside the tasks, which every worker gets. */
  context: string;
  /** In the order that the plan lists or ranks them, done ones included. */
  tasks: Task[];
  groups: Group[];
  /** Every checkbox that is neither a task nor a group, and the plain bullets that stand among the tasks. */
  ignored: IgnoredBox[];
  warnings: PlanWarning[];
}

/** Where a reader says what is wrong with a plan. */
export class Diagnostics {
  readonly warnings: PlanWarning[] = [];

  constructor(readonly file: string) {}

  warn(line: number, message: string): void {
    this.warnings.push({ line, message });
  }

  invalid(line: number, message: string, hint?: string): MycoError {
    return new MycoError('PlanInvalid', `${this.file}:${line}: ${message}`, { hint });
  }
}
