/* Links tasks to each other. A stage is a set of neighbouring tasks that may run at the same time. */
import type { Dialect } from './plan.ts';
import type { ParsedTask, ReaderResult, TaskLink } from './reader.ts';
import { saysParallel } from './vocabulary.ts';

/** Splits a list into groups of neighbours, starting a new group wherever `together` returns false. */
export function groupAdjacent<T>(list: T[], together: (previous: T, next: T) => boolean): T[][] {
  const runs: T[][] = [];
  for (const [index, next] of list.entries()) {
    const previous = list[index - 1];
    if (previous !== undefined && together(previous, next)) runs.at(-1)?.push(next);
    else runs.push([next]);
  }
  return runs;
}

export function addLink(tasks: ParsedTask[], link: TaskLink): void {
  if (link.to.length > 0) for (const task of tasks) task.links.push(link);
}

export function statedLink(to: ParsedTask[], line: number): TaskLink {
  return { to, reason: `declared on line ${line}`, origin: 'stated' };
}

/** Makes each stage wait for the one before it. */
export function linkStages(stages: ParsedTask[][]): void {
  for (const [index, stage] of stages.entries()) {
    const to = stages[index - 1] ?? [];
    const reason = to[0]?.section === stage[0]?.section ? 'listed order' : 'section order';
    addLink(stage, { to, reason, origin: 'layout' });
  }
}

/** Makes each task wait for the one before it. */
export function linkInOrder(tasks: ParsedTask[], reason = 'listed order'): void {
  for (const [index, task] of tasks.slice(1).entries())
    addLink([task], { to: tasks.slice(index, index + 1), reason, origin: 'layout' });
}

/** The result of a reader whose tasks run one after another. Undefined if there are no tasks. */
export function inListedOrder(dialect: Dialect, tasks: ParsedTask[]): ReaderResult | undefined {
  linkInOrder(tasks);
  return tasks.length > 0 ? { dialect, tasks } : undefined;
}

/** Gives each task its own stage, but joins neighbours in a section if both, or their heading, are marked parallel. */
export function stagesOf(tasks: ParsedTask[], parallel: ReadonlySet<ParsedTask>): ParsedTask[][] {
  return groupAdjacent(
    tasks,
    (a, b) => a.section === b.section && ((parallel.has(a) && parallel.has(b)) || saysParallel(a.section.title)),
  );
}
