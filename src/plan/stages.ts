import type { ParsedTask, Link } from './reader.ts';
import { saysParallel } from './vocabulary.ts';

/** Cuts a list wherever `together` refuses two neighbours. */
export function runsOf<T>(list: T[], together: (previous: T, next: T) => boolean): T[][] {
  const runs: T[][] = [];
  for (const [index, next] of list.entries()) {
    const previous = list[index - 1];
    if (previous !== undefined && together(previous, next)) runs.at(-1)?.push(next);
    else runs.push([next]);
  }
  return runs;
}

export function addLink(drafts: ParsedTask[], link: Link): void {
  if (link.to.length > 0) for (const draft of drafts) draft.links.push(link);
}

/** Makes each stage wait for the one before it. */
export function linkStages(stages: ParsedTask[][]): void {
  for (const [index, stage] of stages.entries()) {
    const to = stages[index - 1] ?? [];
    const reason = to[0]?.section === stage[0]?.section ? 'listed order' : 'section order';
    addLink(stage, { to, reason, source: 'layout' });
  }
}

export function linkInOrder(drafts: ParsedTask[]): void {
  for (const [index, draft] of drafts.entries()) {
    addLink([draft], { to: index > 0 ? drafts.slice(index - 1, index) : [], reason: 'listed order', source: 'layout' });
  }
}

/** One stage for each task, but for neighbours in a section that are both marked parallel, or whose heading is. */
export function stagesOf(drafts: ParsedTask[], parallel: ReadonlySet<ParsedTask>): ParsedTask[][] {
  return runsOf(
    drafts,
    (a, b) => a.section === b.section && ((parallel.has(a) && parallel.has(b)) || saysParallel(a.section.title)),
  );
}
