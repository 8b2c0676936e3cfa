import { MycoError } from '../core/errors.ts';

export type Order = 'declared' | 'sequential';

export interface Task {
  id: string;
  title: string;
  /** The line of its checkbox, from 1. */
  line: number;
  done: boolean;
  /** What stands under the title, less the fields. */
  body: string;
  /** Every task that must end before this one starts, whether declared or implied by the order. */
  after: string[];
  files: string[];
  verify?: string;
  /** A command to run in place of a worker. */
  run?: string;
  /** Another plan file, to run in place of a worker. */
  plan?: string;
  role?: string;
  model?: string;
  timeoutSeconds?: number;
  budgetUsd?: number;
}

/** What the front matter says. */
export interface PlanSettings {
  setup?: string;
  verify?: string;
  copy?: string[];
  protect?: string[];
  order?: Order;
}

export interface PlanWarning {
  line: number;
  message: string;
}

export interface Plan {
  /** The name that errors and warnings call it by. */
  file: string;
  dialect: 'myco';
  settings: PlanSettings;
  /** The text outside the tasks, which every worker gets. */
  context: string;
  /** In file order, done ones included. */
  tasks: Task[];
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
