import { getOrCreate } from '../core/maps.ts';
import { findCycle } from './graph.ts';
import type { ParsedTask, TaskLink } from './reader.ts';

/** Limits the searches for cycles, which each read the whole graph. Past the limit, all guessed links are dropped. */
const MAX_CYCLE_SEARCHES = 50;

export function statesOrder({ links }: ParsedTask): boolean {
  return links.some(isStated);
}

/** Drops the guessed links of each task that states its own dependencies, and any guessed link that closes a cycle. */
export function dropConflictingGuesses(tasks: ParsedTask[]): void {
  const stating = tasks.filter(statesOrder);
  if (stating.length === 0) return;
  stating.forEach(dropGuesses);
  for (let search = 0; search < MAX_CYCLE_SEARCHES; search++) {
    const cycle = cycleIn(tasks);
    const index = cycle.findIndex((task) => !statesOrder(task));
    const [task, next] = [cycle[index], cycle[(index + 1) % cycle.length]];
    if (!task) return;
    task.links = task.links.map((link) => ({ ...link, to: link.to.filter((other) => other !== next) }));
  }
  tasks.forEach(dropGuesses);
}

function cycleIn(tasks: ParsedTask[]): ParsedTask[] {
  // Tasks that share a link must share its array of ids too, or `findCycle` is slow on wide stages.
  const lists = new Map<TaskLink, string[]>();
  const idsOf = (link: TaskLink): string[] => getOrCreate(lists, link, () => link.to.map(({ start }) => String(start)));
  const nodes = tasks.map((task) => {
    const [first = [], ...rest] = task.links.map(idsOf);
    return { task, id: String(task.start), after: rest.length > 0 ? first.concat(...rest) : first };
  });
  return findCycle(nodes).map(({ task }) => task);
}

function dropGuesses(task: ParsedTask): void {
  task.links = task.links.filter(isStated);
}

function isStated({ origin }: TaskLink): boolean {
  return origin === 'stated';
}
