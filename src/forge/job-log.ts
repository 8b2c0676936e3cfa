import { stripVTControlCharacters } from 'node:util';
import { shortened } from '../core/text.ts';

const LONGEST_EXCERPT = 12_000;
const TIMESTAMP = /^\uFEFF?\d{4}-\d\d-\d\dT[\d:.]+Z ?/;
/** How the runners of GitHub and Gitea mark an error, the start of a step, and what is only for folding the log. */
const ERROR = /^(##\[error\]|::error\b)|❌ +Failure - /;
const STEP_START = /^(##\[group\]|::group::)Run |⭐ +Run /;
const FOLD_MARK = /^(##\[(end)?group\]|::(end)?group::)/;

/** The first step of a job's log that failed, up to its last error. For a log with no such marks, its start and end. */
export function failingPartOf(log: string): string {
  const lines = log.split(/\r?\n/).map((line) => stripVTControlCharacters(line.replace(TIMESTAMP, '')));
  // A step can report an error and still pass, so its exit code is the better sign.
  const exit = lines.findIndex((line) => ERROR.test(line) && /exit code|Failure - /.test(line));
  const failure = exit >= 0 ? exit : lines.findLastIndex((line) => ERROR.test(line));
  const upToFailure = failure >= 0 ? lines.slice(0, failure + 1) : lines;
  const start = failure >= 0 ? upToFailure.findLastIndex((line) => STEP_START.test(line)) : 0;
  const step = upToFailure.slice(Math.max(start, 0)).map((line) => line.replace(FOLD_MARK, ''));
  return shortened(step.join('\n').trim(), LONGEST_EXCERPT);
}
