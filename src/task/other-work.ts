/* Finds which other tasks a piece of work has run into, and what they reported. It reads git, which every fleet worker has too. */

import { paragraphs, shortened } from '../core/text.ts';
import { literal, type Git } from '../git/git.ts';
import { TASK_TRAILER } from '../workspace/commit-messages.ts';

const MOST_TASKS = 10;
const MOST_PATHS = 100;
const LONGEST_REPORT = 1500;

export interface OtherWork {
  id: string;
  /** The task's title and summary, as its commit has them. */
  report: string;
}

/** The latest tasks that merged after `from`, up to `to`. With `paths`, only those that changed one of them. */
export async function otherWorkBetween(git: Git, from: string, to: string, paths: string[] = []): Promise<OtherWork[]> {
  const range = ['--first-parent', `--max-count=${MOST_TASKS}`, `${from}..${to}`];
  return (await workIn(git, [...range, '--', ...paths.slice(0, MOST_PATHS).map(literal)])).reverse();
}

/** The tasks whose commits `git log` finds with these arguments. */
export async function workIn(git: Git, selection: string[]): Promise<OtherWork[]> {
  const messages = await git.list(['log', '--no-show-signature', '-z', '--format=%B', ...selection]);
  return messages.flatMap((message) => {
    const [report = '', trailers] = message.split(`\n${TASK_TRAILER}: `);
    const id = trailers?.split('\n', 1)[0];
    return id ? [{ id, report: shortened(report.trim(), LONGEST_REPORT) }] : [];
  });
}

export function describeOtherWork(others: OtherWork[]): string {
  return paragraphs(
    others.length > 0 && 'These tasks are involved, and this is what they reported:',
    ...others.map(({ id, report }) => `<task id="${id}">\n${report}\n</task>`),
  );
}
