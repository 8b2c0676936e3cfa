import type { ParsedTask, Reading, Source } from './reader.ts';
import { isTodoFile } from './dialects/todo.ts';
import {
  allCheckboxes,
  checkboxText,
  isTicked,
  outermostCheckboxes,
  plain,
  type Item,
  type Outline,
} from './outline.ts';
import type { IgnoredBox, Task } from './plan.ts';
import { isCheck } from './vocabulary.ts';

const OUTSIDE = 'outside the list that the tasks were taken from';
const SERIES_HEADING = /^(Task|Phase) (\d+) ?:/;

/** Every line that looks like a checkbox and is neither a task nor a group, with the reason. */
export function ignoredBoxes(outline: Outline, { groups = [] }: Reading, ids: Map<ParsedTask, string>): IgnoredBox[] {
  const used = new Set([...[...ids.keys()].map(({ start }) => start), ...groups.map(({ mark }) => mark.line - 1)]);
  const boxes = new Map(allCheckboxes(outline.items).map((item) => [item.start, item]));
  const owners = Array.from<string | undefined>({ length: outline.lines.length });
  for (const [draft, id] of ids)
    for (const { start, end } of [draft, ...(draft.annexes ?? [])]) owners.fill(id, start, end);

  const reasonOf = (index: number): string => {
    const [box, owner] = [boxes.get(index), owners[index]];
    if (!box) return outline.prose[index] ? 'not a list item, as Markdown reads it' : 'in a code block or a comment';
    if (owner) return `part of the brief of ${owner}`;
    if (!box.text) return 'it has no text';
    return isCheck(box, outline) ? 'a check, not a task' : OUTSIDE;
  };
  return outline.lines.flatMap((line, index) => {
    const text = used.has(index) ? undefined : checkboxText(line);
    return text === undefined ? [] : [{ line: index + 1, text, reason: reasonOf(index) }];
  });
}

/** The bullets with no box that stand among a plan's boxes, or anywhere in a TODO file, and may have been meant as tasks. */
export function plainBullets(drafts: ParsedTask[], source: Source): IgnoredBox[] {
  const { items, lines } = source.outline;
  const starts = new Set(drafts.map(({ start }) => start));
  const sections = new Set(allCheckboxes(items).flatMap((box) => (starts.has(box.start) ? box.section : [])));
  if (sections.size === 0) return [];
  const inTask = Array.from({ length: lines.length }, () => false);
  for (const { start, end } of drafts.flatMap((draft) => [draft, ...(draft.annexes ?? [])]))
    inTask.fill(true, start, end);
  const isTodo = isTodoFile(source);
  const plainIn = (list: Item[]): Item[] =>
    list.flatMap((item) => {
      if (item.mark !== undefined || inTask[item.start]) return [];
      return outermostCheckboxes(item.children).length > 0 ? plainIn(item.children) : [item];
    });
  return plainIn(items)
    .filter(({ text, section }) => text && (isTodo || sections.has(section)))
    .map(({ start, text }) => ({ line: start + 1, text, reason: 'a plain bullet, with no box', plain: true }));
}

/** The wrong list may have been taken for the tasks, if they are all done or are fewer than the open boxes outside it. */
export function flagOpenBoxes(ignored: IgnoredBox[], tasks: Task[], { outline, diagnostics }: Source): void {
  const open = new Set(allCheckboxes(outline.items).flatMap((box) => (isTicked(box) ? [] : box.start + 1)));
  const outside = ignored.filter(({ line, reason }) => reason === OUTSIDE && open.has(line));
  if (!outside[0]) return;
  if (tasks.every(({ done }) => done))
    diagnostics.warn(outside[0].line, `every task is done, but this box is open. It is ${OUTSIDE}.`);
  else if (outside.length > tasks.length)
    diagnostics.warn(
      outside[0].line,
      `${outside.length} open boxes, from this one on, will not be run: they are ${OUTSIDE}.`,
    );
}

/** A fence that is left open hides the headings below it, up to the next fence. */
export function flagHiddenHeadings({ outline: { lines, prose, sections }, diagnostics }: Source): void {
  const headings = new Set(sections.flatMap(({ title }) => SERIES_HEADING.exec(title)?.slice(1).join(' ') ?? []));
  for (const [index, line] of lines.entries()) {
    const [, series, number] = (!prose[index] && /^#+ /.test(line) && SERIES_HEADING.exec(plain(line))) || [];
    if (!number || headings.has(`${series} ${number}`) || !headings.has(`${series} ${Number(number) - 1}`)) continue;
    diagnostics.warn(index + 1, 'this heading is in a code block, so it is no task. Is a fence above it left open?');
  }
}
