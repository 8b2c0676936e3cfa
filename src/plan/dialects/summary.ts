import { paragraphs } from '../../core/text.ts';
import { fieldsOf } from '../fields.ts';
import { labelledBoxes } from '../labelled-boxes.ts';
import { leadingLabel } from '../labels.ts';
import { linkInOrder } from '../link-tasks.ts';
import {
  allCheckboxes,
  isInside,
  isTicked,
  markOf,
  outermostCheckboxes,
  parseOutline,
  plainText,
  withAncestors,
  withoutLinks,
  type ListItem,
  type Outline,
  type Section,
} from '../outline.ts';
import { Diagnostics } from '../plan.ts';
import type { ParsedTask, PlanSource, ReaderResult } from '../reader.ts';
import { referencesIn } from '../references.ts';
import { isMeantForMyco, taskFromItem } from '../task-from-item.ts';
import { numberedHeadings, numberedName, sectionTasks, seriesId, type TaskHeading } from '../task-from-section.ts';
import { isCriterion, PHASE_WORDS, SERIES_WORDS, TASK_WORDS, wordPattern } from '../vocabulary.ts';
import { declaredId } from './myco.ts';

const NUMBERED = numberedName(SERIES_WORDS);
const NAMES_PHASES = wordPattern(`(?:${PHASE_WORDS})s? ?\\d`);
/** The separator between an item's name and its description, as in "Login - add the form" or "Login: add the form". */
const AFTER_NAME = /\s[-–—]\s|[:：]|\s[(（]/;
const BOLD_LINE = /^\*\*([^*]+)\*\*(?::?\s*| [-–—(].*)$/;

/** The id, label and title in the text of a checkbox or a heading. */
interface Name extends Pick<TaskHeading, 'id' | 'rest'> {
  label?: string;
}

/** Reads a checklist whose items each have a section of details. An item and its section make one task. */
export function readSummaryList(source: PlanSource): ReaderResult | undefined {
  const read = (from: PlanSource): ReaderResult | undefined =>
    readDescribedBoxes(sectionsBelow(from), from) ?? readDescribedBoxes(sectionsAbove(from), from);
  const result = read(source);
  const outline = result ? undefined : withBoldHeadings(source);
  return outline ? read({ ...source, outline }) : result;
}

/** Warns when a task has the name of a section that holds other tasks, since the same work may then run twice. */
export function warnOfRepeatedWork(tasks: ListItem[], source: PlanSource): void {
  const from = { ...source, outline: withBoldHeadings(source) ?? source.outline };
  const open = new Set(tasks.flatMap((box) => (isTicked(box) ? [] : box.start)));
  const holders = new Set(boxesOf(from).flatMap((box) => (open.has(box.start) ? withAncestors(box.section) : [])));
  const described = matchSections(boxesOf(from), from, (box, each) => !withAncestors(box.section).includes(each));
  const advice = 'If they are the same work, indent those under it, or remove it.';
  for (const [{ start }, section] of described)
    if (open.has(start) && holders.has(section))
      source.diagnostics.warn(start + 1, `this task and the boxes under "${section.title}" all run. ${advice}`);
}

function boxesOf({ outline }: PlanSource): ListItem[] {
  return outermostCheckboxes(outline.items).filter((box) => box.text);
}

/** Parses the plan again with bold lines such as `**Phase 1**` as headings. Undefined if no bold line qualifies. */
function withBoldHeadings(source: PlanSource): Outline | undefined {
  const { lines, prose } = source.outline;
  if (!prose.some((line) => BOLD_LINE.test(line))) return undefined;
  const keys = new Set(boxesOf(source).flatMap(({ text }) => keysOf(text)));
  const headed = lines.map((line, index) => {
    const bold = BOLD_LINE.exec(prose[index] ?? '')?.[1];
    return bold && (NUMBERED.test(bold) || keysOf(bold).some((key) => keys.has(key))) ? `###### ${line}` : line;
  });
  if (headed.every((line, index) => line === lines[index])) return undefined;
  // The new `Diagnostics` is discarded, because the first parse has already given the same warnings.
  return parseOutline(headed, new Diagnostics(source.file));
}

function readDescribedBoxes(described: Map<ListItem, Section>, source: PlanSource): ReaderResult | undefined {
  const { outline } = source;
  const [first] = described.keys();
  if (!first) return undefined;
  const sections = new Set(described.values());
  // Ignore a list of milestones above the summary that names the same phases again.
  const repeatsPhases = (box: ListItem): boolean =>
    box.section.start < first.section.start && NAMES_PHASES.test(box.text);
  const all = new Set([...sections, ...unlistedSections(sections, source)]);
  const outside = boxesOf(source).filter(
    (box) => described.has(box) || (!isInside(box.section, all) && !isCriterion(box, outline) && !repeatsPhases(box)),
  );
  const matched = [...described.keys()];
  const lists = new Set(matched.map(({ section }) => section));
  const numbered = matched.filter(({ text }) => NUMBERED.test(plainText(text)));
  // A single box may match a heading by chance, and so may a few boxes of a long list, so a few matches are not enough.
  const comparable = sections.size > 1 ? outside.filter(({ section }) => lists.has(section)) : outside;
  const isWholePlan =
    (sections.size > 1 && numbered.length > 1) ||
    ((sections.size > 1 || numbered.length > 0) && 2 * matched.length >= comparable.length);
  if (!isWholePlan || isMycoDialect(matched, sections, source) || allHoldFinerTasks(sections, source)) return undefined;

  const headings = [...all].map(headingOf);
  const details = new Map(sectionTasks(headings, source).map((task) => [task.start, task]));
  const bySectionOrBox = new Map<Section | ListItem, ParsedTask>();
  for (const box of outside) {
    const section = described.get(box);
    const earlier = section && bySectionOrBox.get(section);
    if (earlier) earlier.marks.push(markOf(box, outline.lines));
    else bySectionOrBox.set(section ?? box, taskWithDetails(box, section && details.get(section.start), source));
    if (section) details.delete(section.start);
  }
  const tasks = [...bySectionOrBox.values()];
  // A section that the list leaves out, such as a phase that was added later, keeps its place among the others.
  for (const unlisted of details.values()) {
    const above = tasks.findLastIndex((task) => (task.details?.[0] ?? task).start < unlisted.start && task.id);
    tasks.splice(above + 1, 0, unlisted);
  }
  linkInOrder(tasks);
  return { dialect: 'summary', tasks };
}

function taskWithDetails(box: ListItem, detail: ParsedTask | undefined, source: PlanSource): ParsedTask {
  const { id, label, rest } = nameOf(box.text);
  const task = taskFromItem(box, rest || detail?.title || box.text, id ?? detail?.id, source);
  task.label = label ?? detail?.label;
  task.names = [rest.split(AFTER_NAME)[0] ?? '', ...(detail ? [detail.title] : [])];
  if (!detail) return task;
  const steps = allCheckboxes(box.children).map((step) => markOf(step, source.outline.lines));
  const open = task.done ? detail.marks.find(({ done }) => !done) : undefined;
  const message = `this box is open but will not be run, because line ${box.start + 1} is ticked.`;
  if (open) source.diagnostics.warn(open.line, message);
  return {
    ...task,
    body: paragraphs(detail.body, task.body),
    marks: [...task.marks, ...steps, ...detail.marks],
    optionalReason: task.optionalReason ?? detail.optionalReason,
    verify: task.verify ?? detail.verify,
    files: [...task.files, ...detail.files],
    references: [...task.references, ...detail.references],
    details: [detail],
  };
}

function sectionsBelow(source: PlanSource): Map<ListItem, Section> {
  return matchSections(boxesOf(source), source, (box, section) => section.start > box.start);
}

/** Matches a closing progress list to the sections above it. Empty if those sections have no boxes, so that another dialect reads the plan. */
function sectionsAbove(source: PlanSource): Map<ListItem, Section> {
  const boxes = boxesOf(source);
  const listed = boxes.filter(({ section }) => !NUMBERED.test(section.title)).reverse();
  const described = matchSections(listed, source, (box, section) => section.end <= box.start);
  const sections = new Set(described.values());
  const isSummary = sections.size > 1 && boxes.some((box) => isInside(box.section, sections));
  return new Map(isSummary ? [...described].reverse() : []);
}

/** Maps each box to the section that has the same number or name, if there is one. */
function matchSections(
  boxes: ListItem[],
  { outline }: PlanSource,
  isOnRightSide: (box: ListItem, section: Section) => boolean,
): Map<ListItem, Section> {
  const byKey = new Map<string, Section>();
  // Where a name is used twice, the longer section is the one that describes the work.
  for (const section of outline.sections.toSorted((a, b) => a.end - a.start - (b.end - b.start))) {
    if (section !== outline.title) for (const key of keysOf(section.title)) byKey.set(key, section);
  }
  const described = new Map<ListItem, Section>();
  const taken = new Set<Section>();
  for (const box of boxes) {
    if (isInside(box.section, taken) || isCriterion(box, outline)) continue;
    const section = keysOf(box.text)
      .map((key) => byKey.get(key))
      .find((each) => each && (taken.has(each) || (isOnRightSide(box, each) && !isInside(each, taken))));
    if (!section) continue;
    described.set(box, section);
    taken.add(section);
  }
  return described;
}

/** The keys that match a box to a heading: id and title. A bare number is no key, or all numbered lists would match. */
function keysOf(text: string): string[] {
  const { id, rest } = nameOf(text);
  const bold = /^\*\*(.+?)\*\*/.exec(text)?.[1] ?? '';
  const titles = [rest, nameOf(bold).rest, rest.split(AFTER_NAME)[0] ?? ''];
  const words = titles.map((title) => (title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(' '));
  return [...(id && !/^\d/.test(id) ? [`#${id.toLowerCase()}`] : []), ...words.filter(Boolean)];
}

function nameOf(text: string): Name {
  const words = plainText(withoutLinks(text.slice(0, 1000)).replace(/^\[.\] /, ''));
  const [, series, number, rest = ''] = NUMBERED.exec(words) ?? [];
  if (series && number) return { id: seriesId(series, number), label: number, rest };
  const labelled = leadingLabel(words);
  return labelled ? { ...labelled, id: labelled.label } : { rest: words };
}

function headingOf(section: Section): TaskHeading {
  const { id, label, rest } = nameOf(section.title);
  return { section, id, label: label ?? id ?? rest, rest };
}

/** Sections that the checklist omits but that continue its series, such as `Phase 3` beside listed phases 1 and 2. */
function unlistedSections(listed: Set<Section>, { outline }: PlanSource): Section[] {
  const seriesKeyOf = ({ parent, title }: Section): string | undefined => {
    const series = NUMBERED.exec(title)?.[1];
    return series && `${parent?.start} ${series.toLowerCase()}`;
  };
  const seriesKeys = new Set([...listed].flatMap((section) => seriesKeyOf(section) ?? []));
  const ids = new Set([...listed].map(({ title }) => nameOf(title).id));
  return outline.sections.filter(
    (section) => seriesKeys.has(seriesKeyOf(section) ?? '') && !ids.has(nameOf(section.title).id),
  );
}

/** Whether `id: Title` boxes belong to myco's dialect. They do not if their sections hold boxes or dependencies. */
function isMycoDialect(boxes: ListItem[], sections: Set<Section>, { outline }: PlanSource): boolean {
  const named = boxes.filter((box) => declaredId(box) !== undefined);
  const fields = named.flatMap((box) => fieldsOf(box, outline));
  if (fields.some(isMeantForMyco)) return true;
  const haveBoxes = outermostCheckboxes(outline.items).some((box) => isInside(box.section, sections));
  const refers = ({ start, end }: Section): boolean => referencesIn(outline.prose.slice(start, end), start).length > 0;
  return 2 * named.length >= boxes.length && !haveBoxes && ![...sections].some(refers);
}

/** Whether every section is divided into tasks with ids, which another dialect reads one by one. */
function allHoldFinerTasks(sections: Set<Section>, source: PlanSource): boolean {
  const work = labelledBoxes(source).filter(({ item }) => !isCriterion(item, source.outline));
  const holders = new Set([
    ...work.flatMap(({ item }) => withAncestors(item.section)),
    ...numberedHeadings(TASK_WORDS, source).flatMap(({ section }) => withAncestors(section).slice(1)),
  ]);
  return [...sections].every((section) => holders.has(section));
}
