/* Reads tasks from checkboxes that start with an id (a label), such as `- [ ] T001 …` or `- [ ] 2.1 …`. */
import { groupBy } from '../core/maps.ts';
import { paragraphs } from '../core/text.ts';
import { dedent } from './fields.ts';
import { leadingLabel, parentLabels, prefixOf, type LabelledText } from './labels.ts';
import { optionalByTitle } from './optional-tasks.ts';
import { isTicked, linesOutside, markOf, outermostCheckboxes, sectionsAround, type ListItem } from './outline.ts';
import type { ParsedTask, PlanSource, ReaderResult } from './reader.ts';
import { referencesIn } from './references.ts';
import { taskFromItem } from './task-from-item.ts';
import { isCriterion, nonCriteriaBoxes, wordPattern } from './vocabulary.ts';

const TAG = /^(?:\[(?:P|US-?\d+)\]|\(P\))\s*/i;
const ROADMAP = wordPattern('roadmap|timeline|schedule|sprint|milestones?|(?:execution|implementation) order|路线图');
const PARALLEL_TAG = /\[P\]|\(P\)|\(parallel\)/i;
/** With more unlabelled boxes than this for each labelled one, the labelled boxes are only a part of the plan. */
const MAX_OTHERS_PER_TASK = 5;

export interface LabelledBox extends LabelledText {
  item: ListItem;
}

type Inherited = Pick<ParsedTask, 'body' | 'references'>;

export interface LabelledTasks extends Required<Pick<ReaderResult, 'tasks' | 'groups'>> {
  /** The tasks tagged `[P]` or "(parallel)", which may run at the same time as their neighbours. */
  parallel: Set<ParsedTask>;
}

/** The checkboxes that start with an id. Empty unless such boxes make up the plan's list of tasks. */
export function labelledBoxes(source: PlanSource): LabelledBox[] {
  const { outline } = source;
  const all = withoutRepeats(findLabelled(outline.items), source);
  const work = all.filter(({ item }) => !isCriterion(item, outline));
  const labels = new Set(work.map(({ label }) => label));
  const prefixes = groupBy(labels, prefixOf);
  const arePriorities = labels.size < work.length && [...labels].every((label) => /^P\d$/.test(label));
  if (arePriorities) return [];
  // Compare with the unlabelled boxes: "S3 upload" and "S3 download" in a checklist only look as if they had ids.
  const others = nonCriteriaBoxes(outline).filter((item) => !leadingLabel(item.text));
  const isSeries =
    (prefixes.has('') ? work.length : labels.size) > others.length ||
    ([...prefixes.values()].some(({ length }) => length >= 3) && MAX_OTHERS_PER_TASK * work.length >= others.length);
  return isSeries ? all.filter(({ label }) => prefixes.has(prefixOf(label))) : [];
}

/** Drops the boxes in a roadmap or in acceptance criteria that repeat the id of a task defined elsewhere. */
function withoutRepeats(boxes: LabelledBox[], { outline }: PlanSource): LabelledBox[] {
  const mayRepeat = ({ item, label }: LabelledBox): boolean =>
    isCriterion(item, outline) ||
    (!/^\d+$/.test(label) && sectionsAround(item.section, outline).some(({ title }) => ROADMAP.test(title)));
  const defined = new Set(boxes.filter((box) => !mayRepeat(box)).map(({ label }) => label));
  return boxes.filter((box) => !defined.has(box.label) || !mayRepeat(box));
}

/** Finds labelled boxes at any depth. Under box `2`, only ids such as `2.1` are tasks; other boxes are its steps. */
function findLabelled(items: ListItem[], within = ''): LabelledBox[] {
  return outermostCheckboxes(items).flatMap((item) => {
    const found = leadingLabel(item.text);
    if (!found?.label.startsWith(within)) return findLabelled(item.children, within);
    // Some lists number the parent of `2.1` as `2.0`.
    const stem = found.label.replace(/\.0$/, '');
    const children = findLabelled(item.children, `${stem}.`);
    return [{ ...found, label: children.length > 0 ? stem : found.label, item }, ...children];
  });
}

/** Builds a task from each box that has no subtasks. `2` is a parent if `2.1` exists, however that is indented. */
export function labelledTasks(boxes: LabelledBox[], source: PlanSource): LabelledTasks {
  const { lines, prose } = source.outline;
  const keyOf = ({ section }: ListItem, label: string): string => `${section.start} ${label}`;
  const groups = new Map<string, { boxes: LabelledBox[]; subtasks: ParsedTask[] }>();
  for (const { item, label } of boxes) {
    for (const parent of parentLabels(label)) groups.set(keyOf(item, parent), { boxes: [], subtasks: [] });
  }
  const tasks: ParsedTask[] = [];
  const parallel = new Set<ParsedTask>();
  const inherited = new Map<LabelledBox, Inherited>();
  for (const box of boxes) {
    const { item, label, rest } = box;
    const own = groups.get(keyOf(item, label));
    if (own) {
      own.boxes.push(box);
      const children = outermostCheckboxes(item.children);
      const notes = linesOutside(children, lines, { start: item.start + 1, end: item.end });
      inherited.set(box, {
        body: paragraphs(`It is part of ${label}: ${rest}`, dedent(notes)),
        references: referencesIn(prose.slice(item.start, children[0]?.start ?? item.end), item.start),
      });
      continue;
    }
    const task = taskFromItem(item, rest.replace(TAG, '').replace(TAG, ''), label, source);
    for (const group of parentLabels(label).flatMap((parent) => groups.get(keyOf(item, parent)) ?? [])) {
      group.subtasks.push(task);
      const parent = group.boxes.at(-1);
      if (parent) inherit(task, parent, inherited.get(parent), source);
    }
    if (PARALLEL_TAG.test(rest)) parallel.add(task);
    tasks.push(task);
  }
  warnOfUnlabelled(boxes, source);
  const marked = [...groups.values()].flatMap(({ boxes: parents, subtasks }) => {
    const required = subtasks.filter(({ optionalReason }) => !optionalReason);
    const awaited = required.length > 0 ? required : subtasks;
    return parents.map(({ item }) => ({ mark: markOf(item, lines), subtasks: awaited }));
  });
  return { tasks, groups: marked, parallel };
}

function inherit(task: ParsedTask, parent: LabelledBox, shared: Inherited | undefined, source: PlanSource): void {
  const { diagnostics } = source;
  task.body = paragraphs(task.body, shared?.body);
  task.references = task.references.concat(shared?.references ?? []);
  task.optionalReason ??= parent.item.starred ? 'optional' : optionalByTitle(parent.rest);
  if (isTicked(parent.item) && !task.done && !task.optionalReason) {
    diagnostics.warn(task.start + 1, `"${task.id}" is open and will be run, although "${parent.label}" is ticked.`);
  }
}

function warnOfUnlabelled(boxes: LabelledBox[], { outline, diagnostics }: PlanSource): void {
  const sections = new Set(boxes.map(({ item }) => item.section));
  for (const item of nonCriteriaBoxes(outline)) {
    if (isTicked(item) || !sections.has(item.section) || findLabelled([item]).length > 0) continue;
    diagnostics.warn(item.start + 1, 'this box stands among the tasks but has no id, so it will not be run.');
  }
}
