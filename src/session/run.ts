import type { Result, TaskView, Tree } from './control/views.ts';

/** A session under way. */
export interface Run {
  id: string;
  /** Holds its rollout and its log. */
  folder: string;
  /** Whether it runs a plan or answers a prompt. */
  kind: 'plan' | 'prompt';
  /** Whether it goes on, on a fleet, when its signal aborts. */
  isOnFleet?: boolean;
  tasks(): TaskView[];
  tree(): Tree;
  /** Resolves when all has stopped, whether the run went well or not. */
  result: Promise<Result>;
}
