import type { ParsedTask, Reading, Source } from '../reader.ts';
import { itemTask } from '../item-task.ts';
import { linkList } from '../list-order.ts';
import { lineage, outermostCheckboxes, type Item } from '../outline.ts';
import { labelledHeadings } from '../section-task.ts';
import { headingsAround, isCheck, isUnderDone, word } from '../vocabulary.ts';
import { declaredId, declaredTitle } from './myco.ts';
import { stepHeadings } from './plan-mode.ts';
import { flagRetoldSections } from './summary.ts';

const LATER = word(
  '(?:pending|backlog|icebox|ideas|wishlist|maybe|next (?:version|release)|(?:v|version )\\d[\\d.]*|\\d+\\.[\\dx.]+)$',
  '^',
);
const TESTING = word('test(?:s|ing)?|verif\\p{L}+|validation|checklist|qa|questions|テスト|测试|検証|验证');

/** Checkboxes with no ids. */
export function readChecklist(source: Source): Reading | undefined {
  const boxes = workBoxes(source);
  if (boxes.length === 0) return undefined;
  flagRetoldSections(boxes, source);
  return { dialect: 'checklist', ...orderedList(boxes, source) };
}

export function workBoxes(source: Source): Item[] {
  const { outline } = source;
  const all = outermostCheckboxes(outline.items).filter((box) => box.text);
  const plainly = new Set(all.filter((box) => !isCheck(box, outline)));
  const lastUnder = new Map([...plainly].map(({ section, start }) => [section.parent, start]));
  // Checks close a plan, so "Validation" with more work after it is a feature.
  const isFeature = ({ section, start }: Item): boolean =>
    /^[\d. ]*validation$/i.test(section.title) && start < (lastUnder.get(section.parent) ?? 0);
  const boxes = all.filter((box) => plainly.has(box) || isFeature(box));
  // Where the user stories hold the boxes, a few loose ones elsewhere are not the work.
  const stories = new Set(
    labelledHeadings(source).flatMap(({ label, section }) => (/^US-?\d/.test(label) ? section : [])),
  );
  const inStories = all.filter(({ section }) => lineage(section).some((each) => stories.has(each)));
  if (inStories.length > boxes.length && !inStories.some((box) => plainly.has(box))) return [];
  // The things to try at the end of a plan in steps, or of each step, are not the work.
  const areTests = boxes.every(({ section }) => TESTING.test(headingsAround(section, outline)[0] ?? ''));
  const steps = new Set(areTests ? stepHeadings(source).map(({ section }) => section) : []);
  const last = [...steps].at(-1);
  const closesStep = ({ section }: Item): boolean =>
    lineage(section)
      .slice(1)
      .some((each) => steps.has(each));
  return last && boxes.every((box) => box.start >= last.end || closesStep(box)) ? [] : boxes;
}

export function orderedList(items: Item[], source: Source): Pick<Reading, 'drafts' | 'guessed'> {
  const drafts = listTasks(items, source);
  return { drafts, guessed: linkList(drafts, items, source) };
}

export function listTasks(items: Item[], source: Source): ParsedTask[] {
  const laterHeading = ({ section }: Item): string | undefined =>
    lineage(section).find((each) => each !== source.outline.title && LATER.test(each.title))?.title;
  // Where nothing comes before it, "Pending" or "v2" is the work at hand.
  const firstAtHand = items.find((item) => !laterHeading(item) && !isUnderDone(item.section));
  const uses = new Map<string | undefined, number>();
  for (const item of items) uses.set(declaredId(item), (uses.get(declaredId(item)) ?? 0) + 1);

  return items.map((item) => {
    const id = declaredId(item);
    const isNamed = id !== undefined && uses.get(id) === 1 && /^\p{Ll}/u.test(id);
    const draft = itemTask(item, isNamed ? declaredTitle(item) : item.text, isNamed ? id : undefined, source);
    const later = firstAtHand && laterHeading(item);
    if (isUnderDone(item.section)) {
      if (item.mark === undefined) draft.done = true;
      else if (!draft.done) draft.aside ??= 'open, but under a heading that says done';
    } else if (later) draft.aside ??= `later work: it is under "${later}"`;
    if (/[?？]$/.test(item.text)) draft.aside ??= 'a question';
    return draft;
  });
}
