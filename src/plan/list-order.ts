import { GUESS_REASON, linkByTitles, makesSomething, startsProject } from './guessed-order.ts';
import { groupAdjacent, linkInOrder, linkStages } from './link-tasks.ts';
import { linesOutside, plainText, withAncestors, type ListItem } from './outline.ts';
import type { ParsedTask, PlanSource } from './reader.ts';
import { numberedName } from './task-from-section.ts';
import { PHASE_WORDS, saysParallel, SEQUENTIAL, SERIES_WORDS, STEP_WORDS, wordPattern } from './vocabulary.ts';

const NUMBERED = numberedName(SERIES_WORDS);
const STAGE_OF_BUILD = wordPattern(`${PHASE_WORDS}|${STEP_WORDS}|steps|sprint|week|day|implementation|set-?up`);

/**
 * Orders a checklist. Sections, numbered items and lists that say "in order" run in sequence. Returns the lists of
 * neighbouring bullets whose order had to be guessed.
 */
export function linkList(tasks: ParsedTask[], items: ListItem[], { outline }: PlanSource): ParsedTask[][] {
  const headings = new Set(outline.sections.map(({ start }) => start));
  const prose = outline.prose.map((line, index) => (headings.has(index) ? '' : line));
  const isSequential = linesOutside(items, prose, outline.root).some((line) => SEQUENTIAL.test(line));
  const numbered = new Set(
    items.filter((item) => item.numbered || NUMBERED.test(plainText(item.text))).map(({ start }) => start),
  );
  const isOrdered = ({ start, section }: ParsedTask): boolean =>
    isSequential || numbered.has(start) || withAncestors(section).some(({ title }) => SEQUENTIAL.test(title));
  const together = (a: ParsedTask, b: ParsedTask): boolean =>
    a.section === b.section && (saysParallel(a.section.title) || !(isOrdered(a) || isOrdered(b)));
  const stages = groupAdjacent(tasks, together);
  linkStages(stages);
  const unordered = stages.filter(([first, second]) => second && !saysParallel(first?.section.title ?? ''));
  for (const stage of unordered) {
    if (areSteps(stage)) linkInOrder(stage, `${GUESS_REASON}steps of one stage`);
    else linkByTitles(stage);
  }
  return unordered;
}

/** Whether a list is the steps of one job: three or more tasks under a heading like "Phase 2" that build something. */
function areSteps(stage: ParsedTask[]): boolean {
  const isStage = stage[0] && withAncestors(stage[0].section).some(({ title }) => STAGE_OF_BUILD.test(title));
  return isStage === true && stage.length > 2 && stage.some((task) => makesSomething(task) || startsProject(task));
}
