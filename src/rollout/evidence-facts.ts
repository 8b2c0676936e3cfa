/* Folds what a task's worker has reported, and what the checks have found. */

import type { Address } from '../core/address.ts';
import type { CheckName, Evidence } from '../core/evidence.ts';
import type { Outcome } from '../core/outcome.ts';
import { shortened } from '../core/text.ts';
import { known, update } from './facts-helpers.ts';
import type { Challenge } from './plan-records.ts';
import type { RecordOf } from './records.ts';

const LONGEST_LAST_WORDS = 4000;

export interface ReportFacts {
  /** `first` is the report that describes the whole task. `last` is the latest report, which may describe only a fix. */
  first?: string;
  last?: string;
  /** Whether the work was last handed in with a plain answer, and not with the `report` tool. */
  isPlain: boolean;
  /** The worker's last report, or whatever it said after that. */
  lastWords?: string;
  /** The assumptions in all of this task's reports, since a worker rarely repeats them when it reports a fix. */
  assumptions: Set<string>;
  followUps: Set<string>;
  /** What the worker has been challenged about. */
  challenges: Map<Challenge, ChallengeFacts>;
  /** The challenges that the worker has now been sent back to answer. */
  open: Challenge[];
  /** Whether the worker has called a tool since its work last went back. */
  hasActed: boolean;
}

export interface ChallengeFacts {
  /** How often the challenge has been put, and about which files. */
  count: number;
  paths: Set<string>;
  /** What the worker said the last time. */
  answer?: string;
}

/** What is known of one version of some work: a task's, or a plan's merged whole. */
export interface CheckFacts {
  evidence: Map<CheckName, Evidence>;
  /** The agent that reviews this version, once it has been spawned. */
  reviewer?: Address;
}

export function newReportFacts(): ReportFacts {
  return {
    isPlain: false,
    assumptions: new Set(),
    followUps: new Set(),
    challenges: new Map(),
    open: [],
    hasActed: false,
  };
}

export function newCheckFacts(): CheckFacts {
  return { evidence: new Map() };
}

/** What the checks have let through, and a person should read. */
export function flagsOf({ evidence }: Readonly<CheckFacts>): string[] {
  return [...evidence.values()].flatMap(({ outcome, detail }) => (outcome === 'flagged' ? detail : []));
}

/** Notes one call of `report`. Mail can make a worker report again before it hands its work in. */
export function noteReportCall(
  facts: ReportFacts,
  { status, summary, assumptions = [], followUps = [] }: Outcome,
): void {
  if (status === 'done') facts.first ??= summary;
  for (const assumption of assumptions) facts.assumptions.add(assumption);
  for (const followUp of followUps) facts.followUps.add(followUp);
}

export function noteReport(facts: ReportFacts, { summary, isPlain = false }: RecordOf<'task.reported'>): void {
  const wasAskedForReport = facts.open.includes('no-report') || facts.open.includes('no-change');
  // If the first answer was challenged for being no report or changing nothing, the report that follows takes its place.
  if (facts.first === undefined || (wasAskedForReport && !isPlain && facts.first === facts.last)) facts.first = summary;
  facts.last = summary;
  // A worker that answers a challenge in words alone leaves its last report standing.
  const onlyExplains = isPlain && facts.open.length > 0 && !facts.hasActed;
  if (!onlyExplains) facts.isPlain = isPlain;
  noteWords(facts, summary);
  for (const challenge of facts.open) known(facts.challenges, challenge).answer = summary;
}

export function noteWords(facts: ReportFacts, words: string): void {
  if (words.trim()) facts.lastWords = shortened(words.trim(), LONGEST_LAST_WORDS);
}

export function noteRejection(facts: ReportFacts, { challenges = [], paths = [] }: RecordOf<'task.returned'>): void {
  update(facts, { open: challenges, hasActed: false });
  for (const challenge of challenges) {
    const earlier = facts.challenges.get(challenge);
    facts.challenges.set(challenge, {
      count: (earlier?.count ?? 0) + 1,
      paths: new Set([...(earlier?.paths ?? []), ...paths]),
    });
  }
  // Each attempt must end with a report of its own.
  if (challenges.length === 0) facts.challenges.delete('no-report');
}
