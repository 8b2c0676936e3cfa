import { linkByTitles, makesSomething, startsProject } from './guessed-order.ts';
import { lineage, linesOutside, plain, type Item } from './outline.ts';
import type { ParsedTask, Source } from './reader.ts';
import { numberedName } from './section-task.ts';
import { addLink, linkStages, runsOf } from './stages.ts';
import { PHASE_WORDS, saysParallel, saysSequential, SERIES_WORDS, STEP_WORDS, word } from './vocabulary.ts';

const NUMBERED = numberedName(SERIES_WORDS);
const STAGE_OF_BUILD = word(`${PHASE_WORDS}|${STEP_WORDS}|steps|sprint|week|day|implementation|set-?up`);

/**
 * Sections and numbered items run in order, as does a list that says so. Returns the lists of neighbouring bullets, whose
 * order had to be guessed.
 */
export function linkList(drafts: ParsedTask[], items: Item[], { outline }: Source): ParsedTask[][] {
  const headings = new Set(outline.sections.map(({ start }) => start));
  const prose = outline.prose.map((line, index) => (headings.has(index) ? '' : line));
  const isSequential = linesOutside(items, prose, outline.root).some(saysSequential);
  const numbered = new Set(
    items.filter((item) => item.numbered || NUMBERED.test(plain(item.text))).map(({ start }) => start),
  );
  const together = (a: ParsedTask, b: ParsedTask): boolean =>
    a.section === b.section &&
    (saysParallel(a.section.title) ||
      !(
        isSequential ||
        numbered.has(a.start) ||
        numbered.has(b.start) ||
        lineage(a.section).some(({ title }) => saysSequential(title))
      ));
  const runs = runsOf(drafts, together);
  linkStages(runs);
  const unordered = runs.filter(([first, second]) => second && !saysParallel(first?.section.title ?? ''));
  for (const run of unordered) {
    if (areSteps(run)) linkAsSteps(run);
    else linkByTitles(run);
  }
  return unordered;
}

/** Under a heading such as "Phase 2", a list that makes things is one piece of work, told step by step. */
function areSteps(run: ParsedTask[]): boolean {
  const isStage = run[0] && lineage(run[0].section).some(({ title }) => STAGE_OF_BUILD.test(title));
  return isStage === true && run.length > 2 && run.some((draft) => makesSomething(draft) || startsProject(draft));
}

function linkAsSteps(run: ParsedTask[]): void {
  for (const [index, draft] of run.slice(1).entries())
    addLink([draft], { to: run.slice(index, index + 1), reason: 'guessed: steps of one stage', source: 'layout' });
}
