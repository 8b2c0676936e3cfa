import { isValidName, NAME_RULE } from '../../core/address.ts';
import { someOf } from '../../core/text.ts';
import { dropConflictingGuesses, statesOrder } from '../drop-guessed-links.ts';
import { applyField, dedent, fieldsOf, splitIds, type Field } from '../fields.ts';
import { assignIds } from '../ids.ts';
import { leadingLabel } from '../labels.ts';
import { statedLink } from '../link-tasks.ts';
import { linkList } from '../list-order.ts';
import { isTicked, linesOutside, markOf, outermostCheckboxes, type ListItem } from '../outline.ts';
import type { Diagnostics } from '../plan.ts';
import { newParsedTask, type ParsedTask, type PlanSource, type ReaderResult } from '../reader.ts';
import { referencesIn } from '../references.ts';
import { isMeantForMyco, warnOfOddMarks } from '../task-from-item.ts';
import { isCriterion, nonCriteriaBoxes } from '../vocabulary.ts';

const ID_AND_TITLE = /^[*`]*([\p{L}\p{M}\p{N}_.-]+)[*`]*:[*`]*(?:\s+(.*))?$/u;
/** Words before a colon that may be a category and not an id: "fix: …", "Backend: …". */
const CATEGORY = /^(feat|fix|bug|chore|docs?|tests?|refactor|perf|style|todo|\p{Lu}\p{L}+|\p{Lo}+)$/u;

/** Reads myco's own dialect, recognised by boxes such as `- [ ] api: Add the route`. */
export function readMycoByIds(source: PlanSource): ReaderResult | undefined {
  const boxes = outermostCheckboxes(source.outline.items);
  const work = nonCriteriaBoxes(source.outline);
  const ids = work.flatMap((box) => declaredId(box) ?? []);
  if (ids.length === 0) return undefined;
  const fields = boxes.flatMap((box) => fieldsOf(box, source.outline));
  const isMostlyNamed = 2 * ids.length >= work.length;
  if (fields.some(({ name, value }) => name === 'after' && ids.includes(splitIds(value)[0] ?? '')))
    return readBoxes(boxes, source);
  if (!isMostlyNamed || work.some(({ text }) => /\[P\]/.test(text))) return undefined;
  if (fields.some(isMeantForMyco)) return readBoxes(boxes, source);

  // Other checklists have colons too. A repeated category, as in two "fix: …" boxes, shows that these are not ids.
  const categories = ids.filter((id) => CATEGORY.test(id));
  if (new Set(categories).size < categories.length) return undefined;
  // Leave numbered boxes with "(depends on T1)" to another dialect, since this one reads only `- after:` fields.
  const refers = ({ start, end }: ListItem): boolean =>
    referencesIn(source.outline.prose.slice(start, end), start).length > 0;
  if (work.every(({ text }) => leadingLabel(text)) && work.some(refers)) return undefined;
  if (!isOneList(work) && !ids.some((id) => /^\p{Ll}/u.test(id))) return undefined;
  const taskBoxes = boxes.filter((box) => declaredId(box) !== undefined || !isCriterion(box, source.outline));
  return readBoxes(taskBoxes, source);
}

/** Reads myco's own dialect when few boxes have ids, recognised by fields such as `- verify: npm test`. */
export function readMycoByFields(source: PlanSource): ReaderResult | undefined {
  const boxes = outermostCheckboxes(source.outline.items);
  const fields = boxes.flatMap((box) => fieldsOf(box, source.outline));
  const isOwn = fields.some(isMeantForMyco) || (fields.length > 0 && isOneList(boxes));
  return isOwn ? readBoxes(boxes, source) : undefined;
}

function isOneList(boxes: ListItem[]): boolean {
  return boxes.every(({ section }) => section === boxes[0]?.section);
}

function readBoxes(boxes: ListItem[], source: PlanSource): ReaderResult {
  const { diagnostics } = source;
  refuseBadIds(boxes, diagnostics);
  const pairs = boxes.map((box) => ({ box, task: readTask(box, source) }));
  const tasks = pairs.map(({ task }) => task);
  // Assign ids before reading fields, since `after` may name an id that is made from a title.
  for (const [task, id] of assignIds(tasks, diagnostics)) task.id = id;
  const byId = new Map(tasks.map((task) => [task.id ?? '', task]));
  for (const { box, task } of pairs) {
    for (const field of fieldsOf(box, source.outline, source.agents)) {
      if (field.name === 'after') linkAfter(task, field, byId, diagnostics);
      else applyField(task, field, diagnostics);
    }
    warnOfOddMarks(box, task.id ?? task.title, source);
  }
  return { dialect: 'myco', tasks, guessed: boxes.some(hasPlainId) ? undefined : guessOrder(tasks, boxes, source) };
}

/** Whether a box has a lower-case id (`api: …`) and not a label (`**Setup**: …`). If any box has, no order is guessed. */
function hasPlainId(box: ListItem): boolean {
  return declaredId(box) !== undefined && !/^(?:\*|`?[\p{Lu}\p{Lo}])/u.test(box.text);
}

/** Adds guessed links where tasks state none. Returns the lists whose order is at least partly a guess. */
function guessOrder(tasks: ParsedTask[], boxes: ListItem[], source: PlanSource): ParsedTask[][] {
  const lists = linkList(tasks, boxes, source);
  dropConflictingGuesses(tasks);
  return lists.filter((list) => {
    const unstated = list.filter((task) => !statesOrder(task));
    return unstated.length > 1 || unstated.some(({ links }) => links.some(({ to }) => to.length > 0));
  });
}

export function declaredId(item: ListItem): string | undefined {
  return ID_AND_TITLE.exec(item.text)?.[1];
}

export function declaredTitle(item: ListItem): string {
  return ID_AND_TITLE.exec(item.text)?.[2] ?? item.text.replace(/:$/, '');
}

function refuseBadIds(items: ListItem[], diagnostics: Diagnostics): void {
  const taken = new Map<string, ListItem>();
  for (const item of items) {
    const id = declaredId(item);
    if (id === undefined) continue;
    const earlier = taken.get(id.toLowerCase());
    if (earlier) {
      const message = `the id "${id}" is already used on line ${earlier.start + 1}.`;
      throw diagnostics.invalid(item.start + 1, message, 'The word before the colon is the id; each must be unique.');
    }
    if (!isValidName(id)) throw diagnostics.invalid(item.start + 1, `"${id}" cannot be an id.`, `Use ${NAME_RULE}.`);
    taken.set(id.toLowerCase(), item);
  }
}

function readTask(item: ListItem, source: PlanSource): ParsedTask {
  const { start, end, section } = item;
  const { lines } = source.outline;
  const title = declaredTitle(item);
  if (!title)
    throw source.diagnostics.invalid(start + 1, 'this task has no title.', 'Say what to do after the checkbox.');
  const fields = fieldsOf(item, source.outline, source.agents).map((field) => field.item);
  const body = dedent(linesOutside(fields, lines, { start: start + 1, end }));
  const marks = [markOf(item, lines)];
  return newParsedTask({ start, end, section, id: declaredId(item), title, done: isTicked(item), marks, body, fields });
}

function linkAfter(task: ParsedTask, field: Field, byId: Map<string, ParsedTask>, diagnostics: Diagnostics): void {
  const line = field.item.start + 1;
  const to = splitIds(field.value).map((id) => {
    const other = byId.get(id);
    if (other) return other;
    const hint = `The ids of this plan are ${someOf([...byId.keys()], 20)}.`;
    throw diagnostics.invalid(line, `"${task.id}" is after "${id}", which is not a task.`, hint);
  });
  task.links.push(statedLink(to, line));
}
