/* The evidence of a whole run in a few lines. It is grouped by check, so what holds for every task is said once. */
import type { Evidence, TaskView } from '../../src/index.ts';
import { someOf } from '../../src/internal.ts';
import { EVIDENCE_LABELS } from '../wording.ts';
import { wrapped, type Terminal } from './columns.ts';
import { oneLine, type Style } from './text.ts';

const LABEL_COLUMNS = 13;
const MOST_NAMES_IN_BRIEF = 4;

export const EVIDENCE_STYLES: Record<Evidence['outcome'], Style> = {
  passed: 'green',
  failed: 'red',
  flagged: 'yellow',
  skipped: 'dim',
};
const OUTCOMES: Evidence['outcome'][] = ['passed', 'failed', 'flagged', 'skipped'];

interface Findings {
  tasks: Pick<TaskView, 'path' | 'evidence'>[];
  /** The evidence of the merged whole. */
  evidence: Evidence[];
}

/** One check with one outcome, and the tasks for which that holds. `names` is null for the merged whole. */
interface Finding {
  check: Evidence['check'];
  reason: string;
  names: string[] | null;
}

/** In `full`, every task is named, and a check that did not run has its reason. */
export function evidenceLines(run: Findings, length: 'brief' | 'full', { paint, width }: Terminal): string[] {
  const started = run.tasks.filter(({ evidence }) => evidence.length > 0).map(({ path }) => path.slice(1));
  const mostNames = length === 'brief' ? MOST_NAMES_IN_BRIEF : Infinity;
  return OUTCOMES.flatMap((outcome) => {
    const checksByEnding = new Map<string, string[]>();
    for (const { check, reason, names } of findingsWith(outcome, run, length === 'full' && outcome === 'skipped')) {
      const ending = (names ? scopeOf(names, started, mostNames) : ' (the whole)') + (reason && `: ${reason}`);
      checksByEnding.set(ending, [...(checksByEnding.get(ending) ?? []), check]);
    }
    const groups = [...checksByEnding].sort(([a], [b]) => Number(a.startsWith(' (')) - Number(b.startsWith(' (')));
    return groups
      .flatMap(([ending, checks]) => wrapped(oneLine(checks.join(', ') + ending), width - LABEL_COLUMNS, '  '))
      .map((line, index) => {
        if (index > 0) return ' '.repeat(LABEL_COLUMNS) + line;
        const label = EVIDENCE_LABELS[outcome].replace(/^./, (initial) => initial.toUpperCase());
        return paint(EVIDENCE_STYLES[outcome], label.padEnd(LABEL_COLUMNS)) + line;
      });
  });
}

function findingsWith(outcome: Evidence['outcome'], run: Findings, hasReasons: boolean): Finding[] {
  const matching = (evidence: Evidence[]): Omit<Finding, 'names'>[] =>
    evidence
      .filter((each) => each.outcome === outcome)
      .map(({ check, detail }) => ({ check, reason: hasReasons ? detail : '' }));
  const ofTasks = new Map<string, Finding & { names: string[] }>();
  for (const { path, evidence } of run.tasks) {
    for (const { check, reason } of matching(evidence)) {
      const key = `${check} ${reason}`;
      const finding = ofTasks.get(key) ?? { check, reason, names: [] };
      finding.names.push(path.slice(1));
      ofTasks.set(key, finding);
    }
  }
  return [...ofTasks.values(), ...matching(run.evidence).map((finding) => ({ ...finding, names: null }))];
}

/** Names a subset of the started tasks, as "(a, b)" or, if that is shorter, "(all but c)". Empty if it is all of them. */
function scopeOf(names: string[], started: string[], mostNames: number): string {
  const named = new Set(names);
  const others = started.filter((name) => !named.has(name));
  if (others.length === 0) return '';
  return others.length < names.length - 1
    ? ` (all but ${someOf(others, mostNames)})`
    : ` (${someOf(names, mostNames)})`;
}
