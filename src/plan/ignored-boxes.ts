/* Lists the checkboxes and bullets that did not become tasks, and warns when real work may have been missed. */
import { isTodoFile } from './dialects/todo.ts';
import { allCheckboxes, checkboxText, isTicked, outermostCheckboxes, plainText, type ListItem } from './outline.ts';
import type { IgnoredBox, Task } from './plan.ts';
import { ownersOfLines, type ParsedTask, type PlanSource, type ReaderResult } from './reader.ts';
import { isCriterion } from './vocabulary.ts';

const OUTSIDE = 'outside the list that the tasks were taken from';
const SERIES_HEADING = /^(Task|Phase) (\d+) ?:/;

/** Every line that looks like a checkbox and is neither a task nor a group, with the reason. */
export function ignoredBoxes(source: PlanSource, result: ReaderResult, ids: Map<ParsedTask, string>): IgnoredBox[] {
  const { outline } = source;
  const { groups = [] } = result;
  const used = new Set([...[...ids.keys()].map(({ start }) => start), ...groups.map(({ mark }) => mark.line - 1)]);
  const boxes = new Map(allCheckboxes(outline.items).map((item) => [item.start, item]));
  const owners = ownersOfLines(ids.keys(), outline);

  const reasonOf = (index: number): string => {
    const [box, owner] = [boxes.get(index), owners[index]];
    if (!box) return outline.prose[index] ? 'not a list item, as Markdown reads it' : 'in a code block or a comment';
    if (owner) return `part of the brief of ${ids.get(owner)}`;
    if (!box.text) return 'it has no text';
    return isCriterion(box, outline) ? 'a check, not a task' : OUTSIDE;
  };
  return outline.lines.flatMap((line, index) => {
    const text = used.has(index) ? undefined : checkboxText(line);
    return text === undefined ? [] : [{ line: index + 1, text, reason: reasonOf(index) }];
  });
}

/** Bullets without a checkbox that may be meant as tasks: those beside checkbox tasks, or anywhere in a TODO file. */
export function plainBullets(tasks: ParsedTask[], source: PlanSource): IgnoredBox[] {
  const { items } = source.outline;
  const starts = new Set(tasks.map(({ start }) => start));
  const sections = new Set(allCheckboxes(items).flatMap((box) => (starts.has(box.start) ? box.section : [])));
  if (sections.size === 0) return [];
  const owners = ownersOfLines(tasks, source.outline);
  const isTodo = isTodoFile(source);
  const plainIn = (list: ListItem[]): ListItem[] =>
    list.flatMap((item) => {
      if (item.mark !== undefined || owners[item.start]) return [];
      return outermostCheckboxes(item.children).length > 0 ? plainIn(item.children) : [item];
    });
  return plainIn(items)
    .filter(({ text, section }) => text && (isTodo || sections.has(section)))
    .map(({ start, text }) => ({ line: start + 1, text, reason: 'a plain bullet, with no box', plain: true }));
}

/** Warns that the wrong list may have been read, if its tasks are all done or fewer than the open boxes outside it. */
export function warnOfOpenBoxes(ignored: IgnoredBox[], tasks: Task[], { outline, diagnostics }: PlanSource): void {
  const open = new Set(allCheckboxes(outline.items).flatMap((box) => (isTicked(box) ? [] : box.start + 1)));
  const outside = ignored.filter(({ line, reason }) => reason === OUTSIDE && open.has(line));
  const line = outside[0]?.line;
  if (!line) return;
  if (tasks.every(({ done }) => done))
    diagnostics.warn(line, `every task is done, but this box is open. It is ${OUTSIDE}.`);
  else if (outside.length > tasks.length)
    diagnostics.warn(line, `${outside.length} open boxes, from this one on, will not be run: they are ${OUTSIDE}.`);
}

/** Warns of a heading such as "Task 3:" that is inside a code block, which suggests an unclosed fence above it. */
export function warnOfHiddenHeadings({ outline: { lines, prose, sections }, diagnostics }: PlanSource): void {
  const headings = new Set(sections.flatMap(({ title }) => SERIES_HEADING.exec(title)?.slice(1).join(' ') ?? []));
  for (const [index, line] of lines.entries()) {
    const [, series, number] = (!prose[index] && /^#+ /.test(line) && SERIES_HEADING.exec(plainText(line))) || [];
    if (!number || headings.has(`${series} ${number}`) || !headings.has(`${series} ${Number(number) - 1}`)) continue;
    diagnostics.warn(index + 1, 'this heading is in a code block, so it is no task. Is a fence above it left open?');
  }
}
