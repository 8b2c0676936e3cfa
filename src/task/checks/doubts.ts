/* Handles work that a check doubts. The work goes back once, without using an attempt. If the worker keeps it, it is flagged or fails. */

import { failure, MycoError } from '../../core/errors.ts';
import type { CheckName, Evidence } from '../../core/evidence.ts';
import { paragraphs, shortened } from '../../core/text.ts';
import type { Challenge } from '../../rollout/plan-records.ts';
import { hasWorker } from '../../supervisor/registry.ts';
import type { OpenTask, Rejection } from '../task.ts';

const LONGEST_REASON = 1000;
/** The most times that a worker gets the same challenge. It is repeated only for files that the worker has not been asked about. */
const MOST_CHALLENGES = 3;

const WAY_TO_KEEP = 'If you have a good reason to leave it as it is, give that reason in your report.';
const BARRED_HINT = 'If the file is meant to be committed, name it in the `files` of the task.';

/** Something in the work that looks like a cut corner, and may yet have a good reason. */
export interface Doubt {
  check: CheckName;
  challenge: Challenge;
  paths?: string[];
  /** What was found, in sentences for both the worker and the user. */
  detail: string;
  /** Tells the worker how to put it right. */
  advice: string;
  /** Whether the task's own text asks for what was found. */
  isAskedFor: boolean;
}

export type Verdict = Evidence | Doubt;

/** Records the verdicts as evidence. Returns the rejection that puts new doubts to the worker, and throws if a doubt fails the task. */
export function applyVerdicts(task: OpenTask, verdicts: Verdict[]): Rejection | undefined {
  const doubts = verdicts.filter((verdict) => 'challenge' in verdict);
  const unasked = doubts.filter((doubt) => isUnasked(task, doubt));
  const fatal = doubts.filter((doubt) => !unasked.includes(doubt) && !mayBeKept(task, doubt));
  const evidenceOf = (verdict: Verdict): Evidence => {
    if (!('challenge' in verdict)) return verdict;
    const { check, detail } = verdict;
    if (unasked.includes(verdict)) return { check, outcome: 'failed', detail };
    return { check, outcome: fatal.includes(verdict) ? 'failed' : 'flagged', detail: withReason(task, verdict) };
  };
  task.records.found(...verdicts.map(evidenceOf));

  if (fatal.length > 0) {
    const hint = fatal.some(isBarred) ? BARRED_HINT : undefined;
    throw new MycoError('CheckFailed', fatal.map((doubt) => withReason(task, doubt)).join('\n'), { hint });
  }
  if (unasked.length === 0) return undefined;
  return {
    error: failure('CheckFailed', unasked.map(({ detail }) => detail).join('\n')),
    advice: paragraphs(...unasked.map(({ advice }) => advice), !unasked.every(isBarred) && WAY_TO_KEEP),
    challenges: unasked.map(({ challenge }) => challenge),
    paths: unasked.flatMap(({ paths = [] }) => paths),
    isFreeRetry: true,
  };
}

function isUnasked({ agent, facts }: OpenTask, { challenge, paths = [] }: Doubt): boolean {
  const earlier = facts.reports.challenges.get(challenge);
  const isNew = !earlier || (earlier.count < MOST_CHALLENGES && paths.some((path) => !earlier.paths.has(path)));
  return isNew && hasWorker(agent);
}

function isBarred({ challenge }: Doubt): boolean {
  return challenge === 'barred-files';
}

/** Whether doubted work may merge, flagged. Under `strict` it may only if the task asked for it, or a reviewer will judge it. */
function mayBeKept({ spec, deps }: OpenTask, doubt: Doubt): boolean {
  if (isBarred(doubt)) return false;
  return !deps.planContext.rules.strict || doubt.isAskedFor || spec.reviewModel !== undefined;
}

function withReason({ agent, facts: { reports } }: OpenTask, { challenge, detail }: Doubt): string {
  const reason = hasWorker(agent) && (reports.challenges.get(challenge)?.answer ?? reports.last);
  return reason ? `${detail} Its worker said: ${shortened(reason, LONGEST_REASON)}` : detail;
}
