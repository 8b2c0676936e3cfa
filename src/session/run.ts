import type { Subscriber } from './control/events.ts';
import type { Result, TaskView, Tree } from './control/views.ts';

/** A session under way. */
export interface Run {
  id: string;
  /** The session's folder, which holds its rollout and its log. */
  folder: string;
  /** Whether the session runs a plan or answers a prompt. */
  kind: 'plan' | 'prompt';
  /** True for a run on a fleet, which continues there when `signal` aborts. */
  isOnFleet?: boolean;
  tasks(): TaskView[];
  tree(): Tree;
  /** Sends `subscriber` what happens from now on, until the returned function is called. If it throws, the run stops. */
  subscribe(subscriber: Subscriber): () => void;
  /** Resolves when everything has stopped, whether the run went well or not. */
  result: Promise<Result>;
}
