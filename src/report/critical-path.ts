import { childOf, parentOf, ROOT, type Address } from '../core/address.ts';
import type { SessionHistory } from './session-history.ts';

/** The time that a task may need to get its folder. A sibling that ends within this time of the task being ready did not hold it up. */
const START_UP_SECONDS = 1;

export interface Step {
  path: Address;
  start: number;
  end: number;
  /** The sibling whose end let this step start: a `dependency`, the holder of the slot (`turn`), or a child that the `parent` waited for. */
  waitedFor: { path: Address; reason: 'dependency' | 'turn' | 'parent' } | null;
}

interface Sibling extends Omit<Step, 'waitedFor'> {
  spawned: number;
  after: Set<Address>;
}

/** The chain of agents that set the length of the run, traced back from the last to end. Each step is followed by its children's chain. */
export function criticalPathOf({ lanes, state, seconds }: SessionHistory): Step[] {
  const byParent = new Map<Address, Sibling[]>();
  for (const [path, { spawned, start, end = seconds }] of lanes) {
    const parent = parentOf(path);
    if (parent === null || start === undefined) continue;
    const after = new Set(state.tasks.get(path)?.after.map((id) => childOf(parent, id)));
    const siblings = byParent.get(parent) ?? [];
    siblings.push({ path, spawned, start, end, after });
    byParent.set(parent, siblings);
  }
  const below = (parent: Address): Step[] =>
    chainThrough(byParent.get(parent) ?? []).flatMap((step) => [step, ...below(step.path)]);
  return below(ROOT);
}

function chainThrough(siblings: Sibling[]): Step[] {
  const byEnd = siblings.toSorted((a, b) => a.end - b.end);
  const steps: Step[] = [];
  for (let sibling = byEnd.pop(); sibling; sibling = byEnd.pop()) {
    const { path, start, end } = sibling;
    const waitedFor = blockerOf(sibling, byEnd);
    steps.push({ path, start, end, waitedFor });
    byEnd.length = byEnd.findLastIndex((other) => other.path === waitedFor?.path) + 1;
  }
  return steps.reverse();
}

function blockerOf({ spawned, start, after }: Sibling, byEnd: Sibling[]): Step['waitedFor'] {
  const last = byEnd.findLast(({ end }) => end <= start);
  if (!last) return null;
  const dependency = byEnd.findLast(({ path, end }) => end <= start && after.has(path));
  const ready = Math.max(spawned, dependency?.end ?? 0);
  if (last.end > ready && (last.start >= ready || last.end - ready > START_UP_SECONDS))
    return { path: last.path, reason: 'turn' };
  if (dependency) return { path: dependency.path, reason: 'dependency' };
  return last.end <= spawned ? { path: last.path, reason: 'parent' } : null;
}
