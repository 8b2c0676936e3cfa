import type { ReaderResult, PlanSource } from '../reader.ts';
import { numberedHeadings, tasksFromSections } from '../task-from-section.ts';
import { inListedOrder } from '../link-tasks.ts';
import { TASK_WORDS } from '../vocabulary.ts';

/** Reads `Task N` headings. Tasks run in order even if their files differ, as those of a test and its fix do. */
export function readSuperpowers(source: PlanSource): ReaderResult | undefined {
  return inListedOrder('superpowers', tasksFromSections(numberedHeadings(TASK_WORDS, source), source));
}
