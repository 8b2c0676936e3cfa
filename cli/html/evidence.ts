import type { Evidence } from '../../src/index.ts';
import type { TaskReport } from '../../src/internal.ts';
import { EVIDENCE_LABELS, SENT_BACK_FREE } from '../wording.ts';
import { markup, type Markup } from './markup.ts';

/** The outcomes whose checks a folded task names. Those that passed are only counted. */
const NAMED_OUTCOMES: Evidence['outcome'][] = ['failed', 'flagged', 'skipped'];

/** Every check, with its outcome and what it found. */
export function evidenceList(evidence: Evidence[]): Markup {
  const entries = evidence.map(
    ({ check, outcome, detail }) =>
      markup`<li><b>${check}</b>${outcomeWords(outcome, EVIDENCE_LABELS[outcome])}<span class="prose">${detail}</span></li>`,
  );
  return markup`<ul class="evidence">${entries}</ul>`;
}

/** A line on a task's evidence, which unfolds to all of it and to the task's history. */
export function taskEvidence(task: TaskReport): Markup {
  const { status, evidence, summary, error, branch, commit, setbacks } = task;
  // A failed task's error and branch are left out here, since they are at the top of the page.
  const ending = status === 'failed' ? [] : [error?.message, branch && `Its work is on ${branch}.`];
  const history = [
    ...setbacks.map(({ message, isChallenge }) => `Sent ${isChallenge ? SENT_BACK_FREE : 'back'}: ${message}`),
    summary && `Its report: ${summary}`,
    commit && `Merged as ${commit.slice(0, 7)}.`,
    ...ending,
  ].map((words) => words && markup`<p class="prose quiet">${words}</p>`);
  if (evidence.length === 0) return markup`${history}`;
  return markup`<details><summary>${evidenceDigest(evidence)}</summary>${evidenceList(evidence)}${history}</details>`;
}

function evidenceDigest(evidence: Evidence[]): Markup[] {
  const checksWith = (outcome: Evidence['outcome']): string[] =>
    evidence.filter((each) => each.outcome === outcome).map(({ check }) => check);
  const named = NAMED_OUTCOMES.filter((outcome) => checksWith(outcome).length > 0).map(
    (outcome) => markup` · ${outcomeWords(outcome, `${EVIDENCE_LABELS[outcome]}: ${checksWith(outcome).join(', ')}`)}`,
  );
  return [markup`${checksWith('passed').length} of ${evidence.length} checks passed`, ...named];
}

function outcomeWords(outcome: Evidence['outcome'], words: string): Markup {
  return markup`<span class="${outcome === 'skipped' ? 'quiet' : outcome}">${words}</span>`;
}
