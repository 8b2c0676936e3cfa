import type { Reading, Source } from '../reader.ts';
import { lineage } from '../outline.ts';
import { pathsIn } from '../paths.ts';
import { labelledHeadings, numberedHeadings, sectionTasks, unnested, type Headed } from '../section-task.ts';
import { linkInOrder } from '../stages.ts';
import { headingsAround, holdsChecks, PHASE_WORDS, STEP_WORDS, word } from '../vocabulary.ts';

const CHANGES = word(
  'changes?|implementation|steps|tasks|plan|files|modifications|cambios|implementación|pasos|änderungen|umsetzung|' +
    'изменения|реализация|変更|実装|修正|修改|变更|实现|实施|步骤|구현|변경',
);
const NOT_CHANGES = word(
  '^(?:verif|validat)\\p{L}*|^test(?:ing|s| plan)|^risks?|^notes|^(?:open )?questions|alternatives|rollback|検証|验证',
);

/** Claude Code's plan mode and its relatives: a heading for each step, file or phase. */
export function readPlanMode(source: Source): Reading | undefined {
  const headings = stepHeadings(source);
  if (headings.length === 0) return undefined;
  const drafts = sectionTasks(headings, source);
  linkInOrder(drafts);
  return { dialect: 'plan-mode', drafts };
}

export function stepHeadings(source: Source): Headed[] {
  const { outline } = source;
  const around = ({ section }: Headed): string[] => headingsAround(section.parent ?? outline.root, outline);
  const isWork = (heading: Headed): boolean =>
    !holdsChecks(heading.section.parent ?? outline.root, outline) &&
    !around(heading).some((title) => NOT_CHANGES.test(title));
  const isChange = (heading: Headed): boolean => around(heading).some((title) => CHANGES.test(title));

  const allPhases = numberedHeadings(PHASE_WORDS, source);
  const told = new Set(allPhases.filter(isWork).map(({ label }) => label));
  // A phase that is named nowhere else goes on with the series, even if a stray heading stands above it.
  const phases = allPhases.filter((phase) => isWork(phase) || (told.size > 0 && !told.has(phase.label)));
  const steps = numberedHeadings(STEP_WORDS, source).filter(isWork);
  // A phase without steps is work too.
  const divided = new Set(steps.flatMap(({ section }) => lineage(section)));
  const arePhased = phases.some(({ section }) => divided.has(section));
  const undivided = arePhased ? phases.filter(({ section }) => !divided.has(section)) : [];
  if (steps.length > 0) return unnested([...steps, ...undivided].sort((a, b) => a.section.start - b.section.start));
  if (phases.length > 1) return phases;

  const numbered = labelledHeadings(source)
    .filter(({ label }) => /^\d/.test(label))
    .filter(isWork);
  return unnested(numbered.filter((heading) => isChange(heading) || pathsIn([heading.rest]).length > 0));
}
