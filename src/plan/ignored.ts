import type { Draft, Reading, Source } from './reading.ts';
import { allCheckboxes, checkboxText, isTicked, type Outline } from './outline.ts';
import type { IgnoredBox } from './plan.ts';
import { isCheck } from './vocabulary.ts';

const OUTSIDE = 'outside the list that the tasks were taken from';

/** Every line that looks like a checkbox and is neither a task nor a group, with the reason. */
export function ignoredBoxes(outline: Outline, { groups = [] }: Reading, ids: Map<Draft, string>): IgnoredBox[] {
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

/** A plan whose tasks are all done may only look finished, if the wrong list was taken for them. */
export function flagOpenBoxes(ignored: IgnoredBox[], { outline, diagnostics }: Source): void {
  const open = new Set(allCheckboxes(outline.items).flatMap((box) => (isTicked(box) ? [] : box.start + 1)));
  const first = ignored.find(({ line, reason }) => reason === OUTSIDE && open.has(line));
  if (first) diagnostics.warn(first.line, `every task is done, but this box is open. It is ${OUTSIDE}.`);
}
