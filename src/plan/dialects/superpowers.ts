import type { Reading, Source } from '../reader.ts';
import { numberedHeadings, sectionTasks } from '../section-task.ts';
import { linkInOrder } from '../stages.ts';
import { TASK_WORDS } from '../vocabulary.ts';

/** `Task N` headings. They run in order even if their files differ, as those of a test and its fix do. */
export function readSuperpowers(source: Source): Reading | undefined {
  const headings = numberedHeadings(TASK_WORDS, source);
  if (headings.length === 0) return undefined;
  const drafts = sectionTasks(headings, source);
  linkInOrder(drafts);
  return { dialect: 'superpowers', drafts };
}
