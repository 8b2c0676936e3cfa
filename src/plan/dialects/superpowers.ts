import type { Reading, Source } from '../reading.ts';
import { numberedHeadings, sectionTasks } from '../section-task.ts';
import { linkInOrder } from '../stages.ts';
import { TASK_WORDS } from '../vocabulary.ts';

/** `Task N` headings. They run in order even if their files differ, as those of a test and its fix do. */
export function readSuperpowers(source: Source): Reading | undefined {
  const headings = numberedHeadings(TASK_WORDS, source);
  if (headings.length === 0) return undefined;
  const drafts = sectionTasks(headings, source);
  linkInOrder(drafts);

  const labels = new Set(headings.map(({ label }) => label));
  const { lines, prose } = source.outline;
  for (const [index, line] of lines.entries()) {
    const label = /^#+ Task (\d+):/.exec(line)?.[1];
    if (!label || prose[index] || labels.has(label) || !labels.has(String(Number(label) - 1))) continue;
    source.diagnostics.warn(
      index + 1,
      'this heading is in a code block, so it is no task. Is a fence above it left open?',
    );
  }
  return { dialect: 'superpowers', drafts };
}
