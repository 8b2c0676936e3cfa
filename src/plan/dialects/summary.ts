import { paragraphs } from '../../core/text.ts';
import { fieldOf } from '../fields.ts';
import { isMeantForMyco, itemTask } from '../item-task.ts';
import { labelledBoxes } from '../labelled-boxes.ts';
import { leadingLabel } from '../labels.ts';
import {
  allCheckboxes,
  isTicked,
  lineage,
  markOf,
  outline as outlineOf,
  outermostCheckboxes,
  plain,
  withoutLinks,
  type Item,
  type Outline,
  type Section,
} from '../outline.ts';
import { Diagnostics } from '../plan.ts';
import type { ParsedTask, Reading, Source } from '../reader.ts';
import { referencesIn } from '../references.ts';
import { numberedHeadings, numberedName, sectionTasks, type Headed } from '../section-task.ts';
import { linkInOrder } from '../stages.ts';
import { isCheck, PHASE_WORDS, SERIES_WORDS, TASK_WORDS, word } from '../vocabulary.ts';
import { declaredId } from './myco.ts';

const NUMBERED = numberedName(SERIES_WORDS);
const NAMES_PHASES = word(`(?:${PHASE_WORDS})s? ?\\d`);
/** What ends the name of an item, where a description follows it. */
const AFTER_NAME = /\s[-–—]\s|[:：]|\s[(（]/;
const BOLD_LINE = /^\*\*([^*]+)\*\*(?::?\s*| [-–—(].*)$/;

/** What a box or a heading calls itself. */
interface Name extends Pick<Headed, 'id' | 'rest'> {
  label?: string;
}

/** A checklist whose items each have a section. The item is the task, and the section its brief. */
export function readSummary(source: Source): Reading | undefined {
  const read = (from: Source): Reading | undefined =>
    summaryOf(sectionsBelow(from), from) ?? summaryOf(sectionsAbove(from), from);
  const reading = read(source);
  const outline = reading ? undefined : withBoldHeadings(source);
  return outline ? read({ ...source, outline }) : reading;
}

/** Warns of a task that names a section of other tasks, in a list that was not read as a summary. */
export function flagRetoldSections(tasks: Item[], source: Source): void {
  const from = { ...source, outline: withBoldHeadings(source) ?? source.outline };
  const open = new Set(tasks.flatMap((box) => (isTicked(box) ? [] : box.start)));
  const holders = new Set(boxesOf(from).flatMap((box) => (open.has(box.start) ? lineage(box.section) : [])));
  for (const [{ start }, section] of sectionsOf(
    boxesOf(from),
    from,
    (box, each) => !lineage(box.section).includes(each),
  ))
    if (open.has(start) && holders.has(section))
      source.diagnostics.warn(
        start + 1,
        `this task and the boxes under "${section.title}" all run. If they are the same work, indent those under it, or remove it.`,
      );
}

function boxesOf({ outline }: Source): Item[] {
  return outermostCheckboxes(outline.items).filter((box) => box.text);
}

/** The outline with a heading for each bold line that is numbered or has the name of a box, if there is such a line. */
function withBoldHeadings(source: Source): Outline | undefined {
  const { lines, prose } = source.outline;
  if (!prose.some((line) => BOLD_LINE.test(line))) return undefined;
  const keys = new Set(boxesOf(source).flatMap(({ text }) => keysOf(text)));
  const headed = lines.map((line, index) => {
    const bold = BOLD_LINE.exec(prose[index] ?? '')?.[1];
    return bold && (NUMBERED.test(bold) || keysOf(bold).some((key) => keys.has(key))) ? `###### ${line}` : line;
  });
  // The first outline has given its warnings already.
  return headed.some((line, index) => line !== lines[index])
    ? outlineOf(headed, new Diagnostics(source.file))
    : undefined;
}

function summaryOf(described: Map<Item, Section>, source: Source): Reading | undefined {
  const { outline } = source;
  const [first] = described.keys();
  if (!first) return undefined;
  const sections = new Set(described.values());
  // A list of milestones above the summary tells of the same phases again.
  const retells = (box: Item): boolean => box.section.start < first.section.start && NAMES_PHASES.test(box.text);
  const all = new Set([...sections, ...unlistedSections(sections, source)]);
  const outside = boxesOf(source).filter(
    (box) => described.has(box) || (!isInside(box.section, all) && !isCheck(box, outline) && !retells(box)),
  );
  const matched = [...described.keys()];
  const lists = new Set(matched.map(({ section }) => section));
  const numbered = matched.filter(({ text }) => NUMBERED.test(plain(text)));
  // One title that is also a heading may be chance, and so may a few in a long list.
  const rivals = sections.size > 1 ? outside.filter(({ section }) => lists.has(section)) : outside;
  const isWholePlan =
    (sections.size > 1 && numbered.length > 1) ||
    ((sections.size > 1 || numbered.length > 0) && 2 * matched.length >= rivals.length);
  if (!isWholePlan || isOwnForm(matched, sections, source) || holdFinerTasks(sections, source)) return undefined;

  const headings = [...all].map(headedOf);
  const details = new Map(sectionTasks(headings, source).map((draft) => [draft.start, draft]));
  const tasks = new Map<Section | Item, ParsedTask>();
  for (const box of outside) {
    const section = described.get(box);
    const earlier = section && tasks.get(section);
    if (earlier) earlier.marks.push(markOf(box, outline.lines));
    else tasks.set(section ?? box, taskOf(box, section && details.get(section.start), source));
    if (section) details.delete(section.start);
  }
  const drafts = [...tasks.values()];
  // A section that the list leaves out, such as a phase that was added later, keeps its place among the others.
  for (const unlisted of details.values()) {
    const above = drafts.findLastIndex((draft) => (draft.annexes?.[0] ?? draft).start < unlisted.start && draft.id);
    drafts.splice(above + 1, 0, unlisted);
  }
  linkInOrder(drafts);
  return { dialect: 'summary', drafts };
}

function taskOf(box: Item, detail: ParsedTask | undefined, source: Source): ParsedTask {
  const { id, label, rest } = nameOf(box.text);
  const draft = itemTask(box, rest || detail?.title || box.text, id ?? detail?.id, source);
  draft.label = label ?? detail?.label;
  draft.names = [rest.split(AFTER_NAME)[0] ?? '', ...(detail ? [detail.title] : [])];
  if (!detail) return draft;
  const steps = allCheckboxes(box.children).map((step) => markOf(step, source.outline.lines));
  const open = draft.done ? detail.marks.find(({ done }) => !done) : undefined;
  if (open)
    source.diagnostics.warn(
      open.line,
      `this box is open but will not be run, because line ${box.start + 1} is ticked.`,
    );
  return {
    ...draft,
    body: paragraphs(detail.body, draft.body),
    marks: [...draft.marks, ...steps, ...detail.marks],
    aside: draft.aside ?? detail.aside,
    verify: draft.verify ?? detail.verify,
    files: [...draft.files, ...detail.files],
    references: [...draft.references, ...detail.references],
    annexes: [detail],
  };
}

function sectionsBelow(source: Source): Map<Item, Section> {
  return sectionsOf(boxesOf(source), source, (box, section) => section.start > box.start);
}

/** For a list of progress at the end. If the sections have no boxes, nothing can run twice, and other dialects read it. */
function sectionsAbove(source: Source): Map<Item, Section> {
  const boxes = boxesOf(source);
  const listed = boxes.filter(({ section }) => !NUMBERED.test(section.title)).reverse();
  const described = sectionsOf(listed, source, (box, section) => section.end <= box.start);
  const sections = new Set(described.values());
  const isSummary = sections.size > 1 && boxes.some((box) => isInside(box.section, sections));
  return new Map(isSummary ? [...described].reverse() : []);
}

/** For each box that has one, the section that has its number or its name. */
function sectionsOf(
  boxes: Item[],
  { outline }: Source,
  isInPlace: (box: Item, section: Section) => boolean,
): Map<Item, Section> {
  const byKey = new Map<string, Section>();
  // Where a name is used twice, the longer section is the one that describes the work.
  for (const section of outline.sections.toSorted((a, b) => a.end - a.start - (b.end - b.start))) {
    if (section !== outline.title) for (const key of keysOf(section.title)) byKey.set(key, section);
  }
  const described = new Map<Item, Section>();
  const taken = new Set<Section>();
  for (const box of boxes) {
    if (isInside(box.section, taken) || isCheck(box, outline)) continue;
    const section = keysOf(box.text)
      .map((key) => byKey.get(key))
      .find((each) => each && (taken.has(each) || (isInPlace(box, each) && !isInside(each, taken))));
    if (!section) continue;
    described.set(box, section);
    taken.add(section);
  }
  return described;
}

/** A bare number is no key, since any two numbered lists would match. */
function keysOf(text: string): string[] {
  const { id, rest } = nameOf(text);
  const bold = /^\*\*(.+?)\*\*/.exec(text)?.[1] ?? '';
  const titles = [rest, nameOf(bold).rest, rest.split(AFTER_NAME)[0] ?? ''];
  const words = titles.map(
    (title) =>
      title
        .toLowerCase()
        .match(/[\p{L}\p{N}]+/gu)
        ?.join(' ') ?? '',
  );
  return [...(id && !/^\d/.test(id) ? [`#${id.toLowerCase()}`] : []), ...words.filter(Boolean)];
}

function nameOf(text: string): Name {
  const words = plain(withoutLinks(text.slice(0, 1000)).replace(/^\[.\] /, ''));
  const [, series, number, rest = ''] = NUMBERED.exec(words) ?? [];
  if (series && number)
    return { id: /^[a-z]+-?\d/i.test(number) ? number : `${series.toLowerCase()}-${number}`, label: number, rest };
  const labelled = leadingLabel(words);
  return labelled ? { ...labelled, id: labelled.label } : { rest: words };
}

function headedOf(section: Section): Headed {
  const { id, label, rest } = nameOf(section.title);
  return { section, id, label: label ?? id ?? rest, rest };
}

/** Sections such as `Phase 3` that stand beside the listed ones, in the same series. */
function unlistedSections(listed: Set<Section>, { outline }: Source): Section[] {
  const placeOf = ({ parent, title }: Section): string | undefined => {
    const series = NUMBERED.exec(title)?.[1];
    return series && `${parent?.start} ${series.toLowerCase()}`;
  };
  const places = new Set([...listed].flatMap((section) => placeOf(section) ?? []));
  const ids = new Set([...listed].map(({ title }) => nameOf(title).id));
  return outline.sections.filter((section) => places.has(placeOf(section) ?? '') && !ids.has(nameOf(section.title).id));
}

function isInside(section: Section, sections: Set<Section>): boolean {
  return lineage(section).some((each) => sections.has(each));
}

/** `id: Title` boxes keep myco's meaning, unless their sections say what that form would misread. */
function isOwnForm(boxes: Item[], sections: Set<Section>, { outline }: Source): boolean {
  const named = boxes.filter((box) => declaredId(box) !== undefined);
  const fields = named.flatMap(({ children }) => children.flatMap((child) => fieldOf(child, outline.lines) ?? []));
  if (fields.some(isMeantForMyco)) return true;
  const haveBoxes = outermostCheckboxes(outline.items).some((box) => isInside(box.section, sections));
  const haveReferences = [...sections].some(
    ({ start, end }) => referencesIn(outline.prose.slice(start, end), start)[0],
  );
  return 2 * named.length >= boxes.length && !haveBoxes && !haveReferences;
}

/** Whether every section is divided into tasks with ids, which another dialect reads one by one. */
function holdFinerTasks(sections: Set<Section>, source: Source): boolean {
  const holders = new Set([
    ...labelledBoxes(source.outline).flatMap(({ item }) =>
      isCheck(item, source.outline) ? [] : lineage(item.section),
    ),
    ...numberedHeadings(TASK_WORDS, source).flatMap(({ section }) => lineage(section).slice(1)),
  ]);
  return [...sections].every((section) => holders.has(section));
}
