import { inListedOrder } from '../link-tasks.ts';
import { withAncestors } from '../outline.ts';
import { pathsIn } from '../paths-in-text.ts';
import type { PlanSource, ReaderResult } from '../reader.ts';
import {
  labelledHeadings,
  numberedHeadings,
  sectionTasks,
  withoutNested,
  type TaskHeading,
} from '../task-from-section.ts';
import { enclosingTitles, holdsCriteria, PHASE_WORDS, STEP_WORDS, wordPattern } from '../vocabulary.ts';

const CHANGES = wordPattern(
  'changes?|implementation|steps|tasks|plan|files|modifications|cambios|implementación|pasos|änderungen|umsetzung|' +
    'изменения|реализация|変更|実装|修正|修改|变更|实现|实施|步骤|구현|변경',
);
const NOT_CHANGES = wordPattern(
  '^(?:verif|validat)\\p{L}*|^test(?:ing|s| plan)|^risks?|^notes|^(?:open )?questions|alternatives|rollback|検証|验证',
);

/** Reads plans like those of Claude Code's plan mode, which have a heading for each step, file or phase. */
export function readPlanMode(source: PlanSource): ReaderResult | undefined {
  return inListedOrder('plan-mode', sectionTasks(stepHeadings(source), source));
}

export function stepHeadings(source: PlanSource): TaskHeading[] {
  const { outline } = source;
  const titlesAbove = ({ section }: TaskHeading): string[] => enclosingTitles(section.parent ?? outline.root, outline);
  const isWork = (heading: TaskHeading): boolean =>
    !holdsCriteria(heading.section.parent ?? outline.root, outline) &&
    !titlesAbove(heading).some((title) => NOT_CHANGES.test(title));
  const isChange = (heading: TaskHeading): boolean => titlesAbove(heading).some((title) => CHANGES.test(title));

  const allPhases = numberedHeadings(PHASE_WORDS, source);
  const workLabels = new Set(allPhases.filter(isWork).map(({ label }) => label));
  // A phase under a heading such as "Notes" still counts if its number is new: that heading is probably misplaced.
  const phases = allPhases.filter((phase) => isWork(phase) || (workLabels.size > 0 && !workLabels.has(phase.label)));
  const steps = numberedHeadings(STEP_WORDS, source).filter(isWork);
  // Where phases hold the steps, a phase that has no steps is a task itself.
  const divided = new Set(steps.flatMap(({ section }) => withAncestors(section)));
  const arePhased = phases.some(({ section }) => divided.has(section));
  const undivided = arePhased ? phases.filter(({ section }) => !divided.has(section)) : [];
  if (steps.length > 0)
    return withoutNested([...steps, ...undivided].sort((a, b) => a.section.start - b.section.start));
  if (phases.length > 1) return phases;

  const numbered = labelledHeadings(source)
    .filter(({ label }) => /^\d/.test(label))
    .filter(isWork);
  return withoutNested(numbered.filter((heading) => isChange(heading) || pathsIn([heading.rest]).length > 0));
}
