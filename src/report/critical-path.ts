import { childOf, parentOf, ROOT, type Address } from '../core/address.ts';
import type { Chronicle } from './chronicle.ts';

/** A task needs a moment to get its folder. A sibling that ends in that moment did not hold it up. */
const START_UP_SECONDS = 1;

export interface Step {
  path: Address;
  start: number;
  end: number;
  /** The sibling whose end let it start: one in its `after`, one that had its turn first, or one that its parent saw out. */
  waitedFor: { path: Address; reason: 'dependency' | 'turn' | 'parent' } | null;
}

interface Runner extends Omit<Step, 'waitedFor'> {
  spawned: number;
  after: Set<Address>;
}

/** The chain that set the length of the run, traced back from what ended last. The chain inside a step follows it. */
export function criticalPathOf({ lanes, state, seconds }: Chronicle): Step[] {
  const families = new Map<Address, Runner[]>();
  for (const [path, { spawned, start, end = seconds }] of lanes) {
    const parent = parentOf(path);
    if (parent === null || start === undefined) continue;
    const after = new Set(state.tasks.get(path)?.after.map((id) => childOf(parent, id)));
    const family = families.get(parent) ?? [];
    family.push({ path, spawned, start, end, after });
    families.set(parent, family);
  }
  const below = (parent: Address): Step[] =>
    chainThrough(families.get(parent) ?? []).flatMap((step) => [step, ...below(step.path)]);
  return below(ROOT);
}

function chainThrough(siblings: Runner[]): Step[] {
  const byEnd = siblings.toSorted((a, b) => a.end - b.end);
  const steps: Step[] = [];
  for (let runner = byEnd.pop(); runner; runner = byEnd.pop()) {
    const { path, start, end } = runner;
    const waitedFor = holdUpOf(runner, byEnd);
    steps.push({ path, start, end, waitedFor });
    byEnd.length = byEnd.findLastIndex((other) => other.path === waitedFor?.path) + 1;
  }
  return steps.reverse();
}

function holdUpOf({ spawned, start, after }: Runner, byEnd: Runner[]): Step['waitedFor'] {
  const last = byEnd.findLast(({ end }) => end <= start);
  if (!last) return null;
  const dependency = byEnd.findLast(({ path, end }) => end <= start && after.has(path));
  const ready = Math.max(spawned, dependency?.end ?? 0);
  if (last.end > ready && (last.start >= ready || last.end - ready > START_UP_SECONDS))
    return { path: last.path, reason: 'turn' };
  if (dependency) return { path: dependency.path, reason: 'dependency' };
  return last.end <= spawned ? { path: last.path, reason: 'parent' } : null;
}
