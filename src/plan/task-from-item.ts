import { paragraphs } from '../core/text.ts';
import { applyField, dedent, fieldsOf, meansNoGate, type Field } from './fields.ts';
import { optionalBySection, optionalByTitle } from './optional-tasks.ts';
import { isTicked, linesOutside, markOf, outermostCheckboxes, sectionsAround, type ListItem } from './outline.ts';
import { pathsIn } from './paths-in-text.ts';
import { newParsedTask, type ParsedTask, type PlanSource } from './reader.ts';
import { referencesIn } from './references.ts';

/** Builds a task from a list item, for every dialect but myco's own. */
export function taskFromItem(item: ListItem, title: string, id: string | undefined, source: PlanSource): ParsedTask {
  const { outline, diagnostics } = source;
  const { start, end, section } = item;
  const fields = fieldsOf(item, outline, source.agents).filter(isMeantForMyco);
  const fieldItems = fields.map((field) => field.item);
  const below = linesOutside(fieldItems, outline.lines, { start: start + 1, end });
  const prose = [item.text, ...outline.prose.slice(start + 1, end)];
  const headings = sectionsAround(section, outline).map((each) => each.title);
  const location = headings.length > 0 && `In the plan, this is under: ${headings.reverse().join(' > ')}`;
  const task = newParsedTask({
    start,
    end,
    section,
    id,
    title: title || (id ?? ''),
    done: isTicked(item),
    marks: item.mark === undefined ? [] : [markOf(item, outline.lines)],
    optionalReason: item.starred ? 'optional' : (optionalByTitle(title) ?? optionalBySection(section, outline)),
    body: paragraphs(dedent(below), location),
    files: pathsIn(prose),
    references: referencesIn(prose, start),
    fields: fieldItems,
  });
  for (const field of fields) {
    if (field.name === 'after') task.references.push({ text: field.value, line: field.item.start + 1 });
    else applyField(task, field, diagnostics);
  }
  warnOfOddMarks(item, id ?? title, source);
  return task;
}

/** Whether a field is a setting for myco, as a lower-case name shows. Other tools write "Model: User" as prose. */
export function isMeantForMyco({ name, value, item }: Field): boolean {
  return value !== '' && (item.text.startsWith(name) || (name === 'verify' && meansNoGate(value)));
}

/** Warns of an unknown mark such as `[~]`, and of open boxes under a ticked task. */
export function warnOfOddMarks(item: ListItem, name: string, source: PlanSource): void {
  if (isTicked(item)) warnOfOpenChildren(item, name, source);
  else if (item.mark?.trim()) source.diagnostics.warn(item.start + 1, `the mark [${item.mark}] counts as not done.`);
}

function warnOfOpenChildren(parent: ListItem, name: string, source: PlanSource): void {
  const message = `this box is open but will not be run, because its task "${name}" is ticked.`;
  for (const child of outermostCheckboxes(parent.children)) {
    if (isTicked(child)) warnOfOpenChildren(child, name, source);
    else source.diagnostics.warn(child.start + 1, message);
  }
}
