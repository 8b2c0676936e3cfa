import { newParsedTask, type Reading, type Source } from '../reader.ts';
import { checkboxText } from '../outline.ts';
import { listedPaths } from '../paths.ts';

/** With no list of tasks, the document is one task, provided that it says anything below its headings. */
export function readDocument({ outline, diagnostics }: Source): Reading | undefined {
  const { lines, prose, root, sections } = outline;
  const headings = new Set(sections.map(({ start }) => start));
  const first = prose.find((line, index) => !headings.has(index) && /\p{L}/u.test(checkboxText(line) ?? line));
  if (first === undefined) return undefined;
  diagnostics.warn(1, 'no list of tasks was found, so the whole document is one task. `myco plan` can split it.');
  const title = sections[0]?.title || first.trim().slice(0, 100).toWellFormed();
  const body = lines.join('\n').trim();
  const draft = newParsedTask({
    start: 0,
    end: root.end,
    section: root,
    id: 'plan',
    title,
    body,
    files: listedPaths(prose),
  });
  return { dialect: 'document', drafts: [draft] };
}
