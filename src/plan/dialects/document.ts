import { startOf } from '../../core/cuts.ts';
import { checkboxText } from '../outline.ts';
import { listedPaths } from '../paths-in-text.ts';
import { newParsedTask, type PlanSource, type ReaderResult } from '../reader.ts';

/** The last resort: reads the whole document as one task, provided that it has any text besides headings. */
export function readDocument({ outline, diagnostics }: PlanSource): ReaderResult | undefined {
  const { lines, prose, root, sections } = outline;
  const headings = new Set(sections.map(({ start }) => start));
  const first = prose.find((line, index) => !headings.has(index) && /\p{L}/u.test(checkboxText(line) ?? line));
  if (first === undefined) return undefined;
  diagnostics.warn(1, 'no list of tasks was found, so the whole document is one task. `myco plan` can split it.');
  const title = sections[0]?.title || startOf(first.trim(), 100).toWellFormed();
  const body = lines.join('\n').trim();
  const files = listedPaths(prose);
  const task = newParsedTask({ start: 0, end: root.end, section: root, id: 'plan', title, body, files });
  return { dialect: 'document', tasks: [task] };
}
