import { createHash } from 'node:crypto';
import { relative, sep } from 'node:path';
import type { ResolvedPlan, TaskSpec } from '../../rollout/plan-records.ts';

export interface KeyParts {
  /** A hash of the plan's path, and the task's id and title. */
  name: string;
  /** A hash of the task's `run`. */
  command: string;
  /** A hash of the task's body, and the plan's text outside the tasks. */
  text: string;
}

/** Identifies a task in git's history, the same in every clone. The key has three parts, to tell an edited task from a different one. */
export function taskKey(
  project: string,
  { path, context }: Pick<ResolvedPlan, 'path' | 'context'>,
  { id, title, body, run = '' }: Pick<TaskSpec, 'id' | 'title' | 'body' | 'run'>,
): string {
  const planPath = path.startsWith(project + sep) ? relative(project, path) : path;
  const name = digest(16, planPath, id, normalize(title));
  return [name, digest(8, run), digest(8, normalize(body), contextDigest(context))].join('.');
}

export function partsOf(key: string): KeyParts {
  const [name = '', command = '', text = ''] = key.split('.');
  return { name, command, text };
}

let latest = { context: '', digest: digest(16, '') };

/** Hashes a plan's context, and caches the last hash: the context may be megabytes long, and is the same for thousands of tasks. */
function contextDigest(context: string): string {
  if (context !== latest.context) latest = { context, digest: digest(16, normalize(context)) };
  return latest.digest;
}

/** Clears ticks and collapses white space, so that neither changes a task's key. */
function normalize(text: string): string {
  return text.replace(/\[[xX]\]/g, '[ ]').replace(/\s+/g, ' ');
}

function digest(length: number, ...texts: string[]): string {
  return createHash('sha256').update(JSON.stringify(texts)).digest('hex').slice(0, length);
}
