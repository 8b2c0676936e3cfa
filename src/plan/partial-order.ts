import { findCycle } from './graph.ts';
import type { ParsedTask, Link } from './reader.ts';

/** Each search reads the whole graph. A plan with more cycles than this keeps only the order that it states. */
const MOST_SEARCHES = 50;

export function statesOrder({ links }: ParsedTask): boolean {
  return links.some(isStated);
}

/** Takes the guessed edges from each task that states its own, and from the others those that would close a cycle. */
export function yieldToStatedOrder(drafts: ParsedTask[]): void {
  const stating = drafts.filter(statesOrder);
  if (stating.length === 0) return;
  stating.forEach(dropGuesses);
  for (let search = 0; search < MOST_SEARCHES; search++) {
    const cycle = cycleIn(drafts);
    const index = cycle.findIndex((draft) => !statesOrder(draft));
    const [draft, next] = [cycle[index], cycle[(index + 1) % cycle.length]];
    if (!draft) return;
    draft.links = draft.links.map((link) => ({ ...link, to: link.to.filter((other) => other !== next) }));
  }
  drafts.forEach(dropGuesses);
}

function cycleIn(drafts: ParsedTask[]): ParsedTask[] {
  // The tasks of a stage share one link, and the search is quick only if they share its list too.
  const lists = new Map<Link, string[]>();
  const idsOf = (link: Link): string[] => {
    const ids = lists.get(link) ?? link.to.map(({ start }) => String(start));
    lists.set(link, ids);
    return ids;
  };
  const nodes = drafts.map((draft) => {
    const [first = [], ...rest] = draft.links.map(idsOf);
    return { draft, id: String(draft.start), after: rest.length > 0 ? first.concat(...rest) : first };
  });
  return findCycle(nodes).map(({ draft }) => draft);
}

function dropGuesses(draft: ParsedTask): void {
  draft.links = draft.links.filter(isStated);
}

function isStated({ source }: Link): boolean {
  return source === 'stated';
}
