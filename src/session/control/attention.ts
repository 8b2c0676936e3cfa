/* What a person should read of a run, and the evidence for each task. Both are pure functions of the session's state. */

import { ROOT } from '../../core/address.ts';
import { TASK_CHECKS, type CheckName, type Evidence } from '../../core/evidence.ts';
import { paragraphs } from '../../core/text.ts';
import { flagsOf } from '../../rollout/evidence-facts.ts';
import type { PlanFacts, TaskFacts } from '../../rollout/plan-facts.ts';
import type { SessionState } from '../../rollout/state.ts';

/** The most urgent kind comes first. */
const KINDS = ['question', 'failed', 'flagged', 'assumption', 'follow-up'] as const;

export interface Attention {
  /** The task's id, or a path such as `api/tests` for a nested task. Null for the plan as a whole. */
  task: string | null;
  kind: (typeof KINDS)[number];
  text: string;
}

export function attentionOf({ tasks, plans }: SessionState): Attention[] {
  const items = [...[...plans.values()].flatMap(attentionOfWhole), ...[...tasks.values()].flatMap(attentionOfTask)];
  return items.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
}

/** A task's evidence, with an entry for every check, including those that did not run. Empty if the task never started. */
export function evidenceOf(task: TaskFacts): Evidence[] {
  if (!task.started) return [];
  return TASK_CHECKS.map((check) => task.checks.evidence.get(check) ?? unrecordedEvidence(task, check));
}

/** What `accept` and the last review found about the whole of the session's plan. Empty if it has neither. */
export function evidenceOfWhole({ plans }: SessionState): Evidence[] {
  return [...(plans.get(ROOT)?.checks.evidence.values() ?? [])];
}

function unrecordedEvidence({ status, gated }: TaskFacts, check: CheckName): Evidence {
  // A session of an older myco has no evidence on record, but a task that is done there must also have passed its gate.
  if (check === 'gate' && status === 'done' && gated) return { check, outcome: 'passed', detail: 'The gate passed.' };
  return { check, outcome: 'skipped', detail: 'It did not run.' };
}

function attentionOfWhole({ started, checks }: PlanFacts): Attention[] {
  const task = started.plan.slice(1) || null;
  return [...checks.evidence.values()].flatMap(({ outcome: kind, detail: text }) =>
    kind === 'failed' || kind === 'flagged' ? [{ task, kind, text }] : [],
  );
}

function attentionOfTask(facts: TaskFacts): Attention[] {
  const { address, open, status, question, checks, reports } = facts;
  const isAsking = open && question !== undefined && status !== 'cancelled';
  const texts: Partial<Record<Attention['kind'], Iterable<string>>> = {
    question: isAsking ? [question] : [],
    failed: open && status === 'failed' && !isAsking ? [causeOfFailure(facts)] : [],
    flagged: status === 'done' ? flagsOf(checks) : [],
    assumption: reports.assumptions,
    'follow-up': reports.followUps,
  };
  return KINDS.flatMap((kind) => [...(texts[kind] ?? [])].map((text) => ({ task: address.slice(1), kind, text })));
}

function causeOfFailure({ ending, reports: { lastWords = '' } }: TaskFacts): string {
  const message = ending?.error?.message ?? '';
  return paragraphs(message, !message.includes(lastWords) && `Its worker last said: ${lastWords}`);
}
