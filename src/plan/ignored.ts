import type { Draft, Reading } from './reading.ts';
import { allCheckboxes, checkboxText, type Outline } from './outline.ts';
import type { IgnoredBox } from './plan.ts';
import { isCheck } from './vocabulary.ts';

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
    return isCheck(box, outline) ? 'a check, not a task' : 'outside the list that the tasks were taken from';
  };
  return outline.lines.flatMap((line, index) => {
    const text = used.has(index) ? undefined : checkboxText(line);
    return text === undefined ? [] : [{ line: index + 1, text, reason: reasonOf(index) }];
  });
}
