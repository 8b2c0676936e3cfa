import { paragraphs } from '../core/text.ts';
import { newParsedTask, type ParsedTask, type Source } from './reader.ts';
import { applyField, dedent, fieldOf, meansNoGate, type Field } from './fields.ts';
import { isTicked, lineage, linesOutside, markOf, outermostCheckboxes, type Item } from './outline.ts';
import { pathsIn } from './paths.ts';
import { referencesIn } from './references.ts';
import { asideOfSection, asideOfTitle } from './optional-tasks.ts';

/** A list item as a task, in any dialect but myco's own. */
export function itemTask(item: Item, title: string, id: string | undefined, source: Source): ParsedTask {
  const { outline, diagnostics } = source;
  const { start, end, section } = item;
  const fields = item.children.flatMap((child) => fieldOf(child, outline.lines) ?? []).filter(isMeantForMyco);
  const below = linesOutside(
    fields.map((field) => field.item),
    outline.lines,
    { start: start + 1, end },
  );
  const prose = [item.text, ...outline.prose.slice(start + 1, end)];
  const place = lineage(section)
    .filter((each) => each !== outline.title)
    .map((each) => each.title)
    .reverse();
  const draft = newParsedTask({
    start,
    end,
    section,
    id,
    title: title || (id ?? ''),
    done: isTicked(item),
    marks: item.mark === undefined ? [] : [markOf(item, outline.lines)],
    aside: item.starred ? 'optional' : (asideOfTitle(title) ?? asideOfSection(section, outline)),
    body: paragraphs(dedent(below), place.length > 0 && `In the plan, this is under: ${place.join(' > ')}`),
    files: pathsIn(prose),
    references: referencesIn(prose, start),
    fields: fields.map((field) => field.item),
  });
  for (const field of fields) {
    if (field.name === 'after') draft.references.push({ text: field.value, line: field.item.start + 1 });
    else applyField(draft, field, diagnostics);
  }
  flagOddMarks(item, id ?? title, source);
  return draft;
}

/** Other tools write "Verify: the page loads" and "Model: User" as prose, which must not be obeyed. */
export function isMeantForMyco({ name, value, item }: Field): boolean {
  return value !== '' && (item.text.startsWith(name) || (name === 'verify' && meansNoGate(value)));
}

export function flagOddMarks(item: Item, name: string, source: Source): void {
  if (isTicked(item)) flagOpenChildren(item, name, source);
  else if (item.mark?.trim()) source.diagnostics.warn(item.start + 1, `the mark [${item.mark}] counts as not done.`);
}

function flagOpenChildren(parent: Item, name: string, source: Source): void {
  const message = `this box is open but will not be run, because its task "${name}" is ticked.`;
  for (const child of outermostCheckboxes(parent.children)) {
    if (isTicked(child)) flagOpenChildren(child, name, source);
    else source.diagnostics.warn(child.start + 1, message);
  }
}
