import { isValidName, NAME_RULE } from '../core/address.ts';
import { decodeLines } from './encoding.ts';
import { applyField, dedent, fieldOf, flagNearMisses, idsIn, type Field } from './fields.ts';
import { readFrontMatter } from './front-matter.ts';
import { findCycle } from './graph.ts';
import { isTicked, outermostCheckboxes, outline, type Item } from './outline.ts';
import { Diagnostics, type Order, type Plan, type Task } from './plan.ts';

const ID_AND_TITLE = /^[*`]*([\p{L}\p{M}\p{N}_.-]+)[*`]*:[*`]*(?:\s+(.*))?$/u;
const LONGEST_SLUG = 40;

/** Reads a plan in myco's own form. `order` overrides the front matter's. */
export function parsePlan(file: string, bytes: Uint8Array, order?: Order): Plan {
  const diagnostics = new Diagnostics(file);
  const source = decodeLines(bytes);
  const { settings, length } = readFrontMatter(source, diagnostics);
  const lines = source.map((line, index) => (index < length ? '' : line));

  const items = outermostCheckboxes(outline(lines));
  if (items.length === 0) {
    throw diagnostics.invalid(1, 'the plan has no tasks.', 'Write each task as a checkbox: `- [ ] id: What to do`.');
  }
  const ids = assignIds(items, diagnostics);
  const known = new Set(ids.values());
  const tasks = [...ids].map(([item, id]) => readTask(item, id, lines, known, diagnostics));
  if ((order ?? settings.order) === 'sequential') chain(tasks);
  refuseCycle(tasks, diagnostics);

  const context = linesOutside(items, lines, 0, lines.length)
    .join('\n')
    .replace(/\n{3,}/g, '\n\n')
    .trim();
  return { file, dialect: 'myco', settings, context, tasks, warnings: diagnostics.warnings };
}

/** A task with no id of its own is named after its title, so that the name survives edits elsewhere in the plan. */
function assignIds(items: Item[], diagnostics: Diagnostics): Map<Item, string> {
  // Ids become folders and refs, which ignore letter case on some file systems.
  const taken = new Map<string, Item>();
  for (const item of items) {
    const id = declaredId(item);
    if (id === undefined) continue;
    const twin = taken.get(id.toLowerCase());
    if (twin) {
      const message = `the id "${id}" is already used on line ${twin.start + 1}.`;
      throw diagnostics.invalid(item.start + 1, message, 'The word before the colon is the id; each must be unique.');
    }
    if (!isValidName(id)) throw diagnostics.invalid(item.start + 1, `"${id}" cannot be an id.`, `Use ${NAME_RULE}.`);
    taken.set(id.toLowerCase(), item);
  }

  const uses = new Map<string, number>();
  const invent = (item: Item): string => {
    const slug = slugOf(item.text);
    for (let use = (uses.get(slug) ?? 0) + 1; ; use++) {
      const id = use === 1 ? slug : `${slug}-${use}`;
      if (taken.has(id)) continue;
      uses.set(slug, use);
      taken.set(id, item);
      return id;
    }
  };
  return new Map(items.map((item) => [item, declaredId(item) ?? invent(item)]));
}

function declaredId(item: Item): string | undefined {
  return ID_AND_TITLE.exec(item.text)?.[1];
}

function slugOf(title: string): string {
  const words = title.toLowerCase().match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu) ?? [];
  const whole = words.join('-');
  const slug = whole.length > LONGEST_SLUG ? whole.slice(0, LONGEST_SLUG + 1).replace(/-[^-]*$/, '') : whole;
  return isValidName(slug) ? slug : 'task';
}

function readTask(item: Item, id: string, lines: string[], known: Set<string>, diagnostics: Diagnostics): Task {
  const line = item.start + 1;
  const title = ID_AND_TITLE.exec(item.text)?.[2] ?? item.text.replace(/:$/, '');
  if (!title) throw diagnostics.invalid(line, 'this task has no title.', 'Say what to do after the checkbox.');

  const fields = item.children.flatMap((child) => fieldOf(child, lines) ?? []);
  const fieldItems = fields.map((field) => field.item);
  const body = dedent(linesOutside(fieldItems, lines, line, item.end));
  const task: Task = { id, title, line, done: isTicked(item), body, after: [], files: [] };
  for (const field of fields) {
    if (field.name === 'after') refuseUnknownIds(field, id, known, diagnostics);
    applyField(task, field, diagnostics);
  }
  task.after = [...new Set(task.after)];
  if (task.run && task.plan) throw diagnostics.invalid(line, `"${id}" has both run and plan.`, 'Make them two tasks.');

  if (!task.done && item.mark !== ' ') diagnostics.warn(line, `the mark [${item.mark}] counts as not done.`);
  if (task.done) flagOpenChildren(item, id, diagnostics);
  else flagNearMisses(item, fields, lines, diagnostics);
  return task;
}

function refuseUnknownIds({ value, item }: Field, id: string, known: Set<string>, diagnostics: Diagnostics): void {
  const unknown = idsIn(value).find((other) => !known.has(other));
  if (unknown === undefined) return;
  const some = [...known].slice(0, 20).join(', ');
  const hint = `The ids of this plan are ${some}${known.size > 20 ? ' and more' : ''}.`;
  throw diagnostics.invalid(item.start + 1, `"${id}" is after "${unknown}", which is not a task.`, hint);
}

function flagOpenChildren(parent: Item, id: string, diagnostics: Diagnostics): void {
  for (const child of outermostCheckboxes(parent.children)) {
    if (isTicked(child)) flagOpenChildren(child, id, diagnostics);
    else diagnostics.warn(child.start + 1, `this box is open but will not be run, because its task "${id}" is ticked.`);
  }
}

function chain(tasks: Task[]): void {
  tasks.forEach((task, index) => {
    const previous = tasks[index - 1];
    if (previous && !task.after.includes(previous.id)) task.after.push(previous.id);
  });
}

function refuseCycle(tasks: Task[], diagnostics: Diagnostics): void {
  const cycle = findCycle(tasks);
  if (!cycle[0]) return;
  const ring = [...cycle, cycle[0]].map((task) => task.id).join(' after ');
  throw diagnostics.invalid(
    cycle[0].line,
    `these tasks form a cycle: ${ring}.`,
    'Remove one of those `after` entries.',
  );
}

/** The lines from `start` up to `end` that belong to none of `items`, which are in file order. */
function linesOutside(items: Item[], lines: string[], start: number, end: number): string[] {
  const gaps = [start, ...items.map((item) => item.end)];
  return gaps.flatMap((from, index) => lines.slice(from, items[index]?.start ?? end));
}
