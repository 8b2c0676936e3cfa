import { inListedOrder } from '../link-tasks.ts';
import type { PlanSource, ReaderResult } from '../reader.ts';
import { numberedHeadings, sectionTasks } from '../task-from-section.ts';
import { TASK_WORDS } from '../vocabulary.ts';

/** Reads `Task N` headings. Tasks run in order even if their files differ, as those of a test and its fix do. */
export function readSuperpowers(source: PlanSource): ReaderResult | undefined {
  return inListedOrder('superpowers', sectionTasks(numberedHeadings(TASK_WORDS, source), source));
}
