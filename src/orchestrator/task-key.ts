import { createHash } from 'node:crypto';
import { relative, sep } from 'node:path';
import type { Commission, TaskOrder } from '../rollout/plan-records.ts';

const KEY_LENGTH = 20;

/**
 * Names a task's work in git's history, alike in every clone. A plan is known by its path and its opening line, so that
 * notes and other tasks can be added to it. Ticks and white space are left out, since they change while the work does not.
 */
export function taskKey(
  project: string,
  { path, context }: Pick<Commission, 'path' | 'context'>,
  { id, title, body, run = '' }: Pick<TaskOrder, 'id' | 'title' | 'body' | 'run'>,
): string {
  const place = path.startsWith(project + sep) ? relative(project, path) : path;
  const [opening = ''] = context.split('\n', 1);
  const texts = [opening, title, body].map((text) => text.replace(/\[[xX]\]/g, '[ ]').replace(/\s+/g, ' '));
  return createHash('sha256')
    .update(JSON.stringify([place, id, run, ...texts]))
    .digest('hex')
    .slice(0, KEY_LENGTH);
}
