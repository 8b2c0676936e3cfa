import { paragraphs } from '../core/text.ts';
import { asideOfTitle } from './optional-tasks.ts';
import type { ParsedTask, Reading, Source } from './reader.ts';
import { dedent } from './fields.ts';
import { itemTask } from './item-task.ts';
import { familyOf, leadingLabel, parentLabels, type Labelled } from './labels.ts';
import { isTicked, lineage, linesOutside, markOf, outermostCheckboxes, type Item, type Outline } from './outline.ts';
import { referencesIn } from './references.ts';
import { isCheck, word } from './vocabulary.ts';

const TAG = /^(?:\[(?:P|US-?\d+)\]|\(P\))\s*/i;
const ROADMAP = word('roadmap|timeline|schedule|sprint|milestones?|(?:execution|implementation) order|路线图');
const PARALLEL_TAG = /\[P\]|\(P\)|\(parallel\)/i;
/** A short series in a long checklist is one part of it, and not the whole of the work. */
const MOST_OTHERS_PER_TASK = 5;

export interface LabelledBox extends Labelled {
  item: Item;
}

type Inherited = Pick<ParsedTask, 'body' | 'references'>;

export interface LabelledTasks extends Required<Pick<Reading, 'drafts' | 'groups'>> {
  /** Those that are marked to run beside their neighbours. */
  parallel: Set<ParsedTask>;
}

/** The checkboxes that begin with an id, if the plan is made of such. */
export function labelledBoxes(outline: Outline): LabelledBox[] {
  const all = withoutRetellings(collect(outline.items), outline);
  const work = all.filter(({ item }) => !isCheck(item, outline));
  const labels = new Set(work.map(({ label }) => label));
  const families = new Map<string, number>();
  for (const label of labels) families.set(familyOf(label), (families.get(familyOf(label)) ?? 0) + 1);
  const arePriorities = labels.size < work.length && [...labels].every((label) => /^P\d$/.test(label));
  if (arePriorities) return [];
  // "S3 upload" and "S3 download" in a checklist do not make a series.
  const others = outermostCheckboxes(outline.items).filter(
    (item) => !leadingLabel(item.text) && !isCheck(item, outline),
  );
  const isSeries =
    (families.has('') ? work.length : labels.size) > others.length ||
    ([...families.values()].some((count) => count >= 3) && MOST_OTHERS_PER_TASK * work.length >= others.length);
  return isSeries ? all.filter(({ label }) => families.has(familyOf(label))) : [];
}

/** A roadmap or a list of checks may name the tasks once more. */
function withoutRetellings(boxes: LabelledBox[], outline: Outline): LabelledBox[] {
  const retells = ({ item, label }: LabelledBox): boolean =>
    isCheck(item, outline) ||
    (!/^\d+$/.test(label) &&
      lineage(item.section).some((section) => section !== outline.title && ROADMAP.test(section.title)));
  const told = new Set(boxes.filter((box) => !retells(box)).map(({ label }) => label));
  return boxes.filter((box) => !told.has(box.label) || !retells(box));
}

/** Inside a box with an id, only those that extend the id are tasks; the rest are its steps. */
function collect(items: Item[], within = ''): LabelledBox[] {
  return outermostCheckboxes(items).flatMap((item) => {
    const found = leadingLabel(item.text);
    if (!found?.label.startsWith(within)) return collect(item.children, within);
    // Some lists number the parent of `2.1` as `2.0`.
    const stem = found.label.replace(/\.0$/, '');
    const children = collect(item.children, `${stem}.`);
    return [{ ...found, label: children.length > 0 ? stem : found.label, item }, ...children];
  });
}

/** The leaves are the tasks. `2` is only a group if there is a `2.1`, however that is indented. */
export function labelledTasks(boxes: LabelledBox[], source: Source): LabelledTasks {
  const { lines, prose } = source.outline;
  const keyOf = ({ section }: Item, label: string): string => `${section.start} ${label}`;
  const groups = new Map<string, { boxes: LabelledBox[]; members: ParsedTask[] }>();
  for (const { item, label } of boxes) {
    for (const parent of parentLabels(label)) groups.set(keyOf(item, parent), { boxes: [], members: [] });
  }
  const drafts: ParsedTask[] = [];
  const parallel = new Set<ParsedTask>();
  const shared = new Map<LabelledBox, Inherited>();
  for (const box of boxes) {
    const { item, label, rest } = box;
    const own = groups.get(keyOf(item, label));
    if (own) {
      own.boxes.push(box);
      const children = outermostCheckboxes(item.children);
      const notes = linesOutside(children, lines, { start: item.start + 1, end: item.end });
      shared.set(box, {
        body: paragraphs(`It is part of ${label}: ${rest}`, dedent(notes)),
        references: referencesIn(prose.slice(item.start, children[0]?.start ?? item.end), item.start),
      });
      continue;
    }
    const draft = itemTask(item, rest.replace(TAG, '').replace(TAG, ''), label, source);
    for (const group of parentLabels(label).flatMap((parent) => groups.get(keyOf(item, parent)) ?? [])) {
      group.members.push(draft);
      const parent = group.boxes.at(-1);
      if (parent) inherit(draft, parent, shared.get(parent), source);
    }
    if (PARALLEL_TAG.test(rest)) parallel.add(draft);
    drafts.push(draft);
  }
  flagUnlabelled(boxes, source);
  const marked = [...groups.values()].flatMap(({ boxes: parents, members }) => {
    const required = members.filter(({ aside }) => !aside);
    return parents.map(({ item }) => ({
      mark: markOf(item, lines),
      members: required.length > 0 ? required : members,
    }));
  });
  return { drafts, groups: marked, parallel };
}

function inherit(draft: ParsedTask, parent: LabelledBox, shared: Inherited | undefined, { diagnostics }: Source): void {
  draft.body = paragraphs(draft.body, shared?.body);
  draft.references = draft.references.concat(shared?.references ?? []);
  draft.aside ??= parent.item.starred ? 'optional' : asideOfTitle(parent.rest);
  if (isTicked(parent.item) && !draft.done && !draft.aside) {
    diagnostics.warn(draft.start + 1, `"${draft.id}" is open and will be run, although "${parent.label}" is ticked.`);
  }
}

function flagUnlabelled(boxes: LabelledBox[], { outline, diagnostics }: Source): void {
  const sections = new Set(boxes.map(({ item }) => item.section));
  for (const item of outermostCheckboxes(outline.items)) {
    if (isTicked(item) || !sections.has(item.section) || isCheck(item, outline) || collect([item]).length > 0) continue;
    diagnostics.warn(item.start + 1, 'this box stands among the tasks but has no id, so it will not be run.');
  }
}
