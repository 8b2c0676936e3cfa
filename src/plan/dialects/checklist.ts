import { groupBy } from '../../core/maps.ts';
import { linkList } from '../list-order.ts';
import { isInside, outermostCheckboxes, sectionsAround, type ListItem } from '../outline.ts';
import type { ParsedTask, PlanSource, ReaderResult } from '../reader.ts';
import { taskFromItem } from '../task-from-item.ts';
import { labelledHeadings } from '../task-from-section.ts';
import { enclosingTitles, isCriterion, isUnderDone, wordPattern } from '../vocabulary.ts';
import { declaredId, declaredTitle } from './myco.ts';
import { stepHeadings } from './plan-mode.ts';
import { warnOfRepeatedWork } from './summary.ts';

const LATER = wordPattern(
  '(?:pending|backlog|icebox|ideas|wishlist|maybe|next (?:version|release)|(?:v|version )\\d[\\d.]*|\\d+\\.[\\dx.]+)$',
  '^',
);
const TESTING = wordPattern('test(?:s|ing)?|verif\\p{L}+|validation|checklist|qa|questions|テスト|测试|検証|验证');

/** Reads a plain checklist, whose checkboxes have no ids. */
export function readChecklist(source: PlanSource): ReaderResult | undefined {
  const boxes = workBoxes(source);
  if (boxes.length === 0) return undefined;
  warnOfRepeatedWork(boxes, source);
  return { dialect: 'checklist', ...orderedList(boxes, source) };
}

/** The outermost checkboxes that are work to do. Empty if the boxes only test work that headings describe. */
export function workBoxes(source: PlanSource): ListItem[] {
  const { outline } = source;
  const all = outermostCheckboxes(outline.items).filter((box) => box.text);
  const nonCriteria = new Set(all.filter((box) => !isCriterion(box, outline)));
  const lastUnder = new Map([...nonCriteria].map(({ section, start }) => [section.parent, start]));
  // Criteria come last in a plan, so a "Validation" section with more work after it is a feature to build.
  const isFeature = ({ section, start }: ListItem): boolean =>
    /^[\d. ]*validation$/i.test(section.title) && start < (lastUnder.get(section.parent) ?? 0);
  const boxes = all.filter((box) => nonCriteria.has(box) || isFeature(box));
  // If most boxes are criteria under headings such as "US-001", those headings are the tasks.
  const stories = new Set(
    labelledHeadings(source).flatMap(({ label, section }) => (/^US-?\d/.test(label) ? section : [])),
  );
  const inStories = all.filter(({ section }) => isInside(section, stories));
  if (inStories.length > boxes.length && !inStories.some((box) => nonCriteria.has(box))) return [];
  // If the boxes are all tests that follow a plan's "Step N" sections, or close each one, the steps are the tasks.
  const areTests = boxes.every(({ section }) => TESTING.test(enclosingTitles(section, outline)[0] ?? ''));
  const steps = new Set(areTests ? stepHeadings(source).map(({ section }) => section) : []);
  const last = [...steps].at(-1);
  const closesStep = ({ section: { parent } }: ListItem): boolean => parent !== undefined && isInside(parent, steps);
  return last && boxes.every((box) => box.start >= last.end || closesStep(box)) ? [] : boxes;
}

export function orderedList(items: ListItem[], source: PlanSource): Pick<ReaderResult, 'tasks' | 'guessed'> {
  const tasks = listTasks(items, source);
  return { tasks, guessed: linkList(tasks, items, source) };
}

export function listTasks(items: ListItem[], source: PlanSource): ParsedTask[] {
  const laterHeading = ({ section }: ListItem): string | undefined =>
    sectionsAround(section, source.outline).find(({ title }) => LATER.test(title))?.title;
  // A heading such as "Backlog" or "v2" means later work only if the plan has current work under another heading.
  const firstCurrent = items.find((item) => !laterHeading(item) && !isUnderDone(item.section));
  const byId = groupBy(items, declaredId);

  return items.map((item) => {
    const id = declaredId(item);
    const isNamed = id !== undefined && byId.get(id)?.length === 1 && /^\p{Ll}/u.test(id);
    const task = taskFromItem(item, isNamed ? declaredTitle(item) : item.text, isNamed ? id : undefined, source);
    const later = firstCurrent && laterHeading(item);
    if (isUnderDone(item.section)) {
      if (item.mark === undefined) task.done = true;
      else if (!task.done) task.optionalReason ??= 'open, but under a heading that says done';
    } else if (later) task.optionalReason ??= `later work: it is under "${later}"`;
    if (/[?？]$/.test(item.text)) task.optionalReason ??= 'a question';
    return task;
  });
}
