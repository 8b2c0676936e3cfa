import { isValidName, NAME_RULE } from '../../core/address.ts';
import { someOf } from '../../core/text.ts';
import { newParsedTask, type ParsedTask, type Reading, type Source } from '../reader.ts';
import { applyField, dedent, fieldOf, idsIn, type Field } from '../fields.ts';
import { assignIds } from '../ids.ts';
import { flagOddMarks, isMeantForMyco } from '../item-task.ts';
import { leadingLabel } from '../labels.ts';
import { linkList } from '../list-order.ts';
import { isTicked, linesOutside, markOf, outermostCheckboxes, type Item } from '../outline.ts';
import { statesOrder, yieldToStatedOrder } from '../partial-order.ts';
import type { Diagnostics } from '../plan.ts';
import { referencesIn } from '../references.ts';
import { isCheck } from '../vocabulary.ts';

const ID_AND_TITLE = /^[*`]*([\p{L}\p{M}\p{N}_.-]+)[*`]*:[*`]*(?:\s+(.*))?$/u;
const CATEGORY = /^(feat|fix|bug|chore|docs?|tests?|refactor|perf|style|todo|\p{Lu}\p{L}+|\p{Lo}+)$/u;

/** myco's own form, known by its `id: Title` boxes. */
export function readMycoByIds(source: Source): Reading | undefined {
  const boxes = outermostCheckboxes(source.outline.items);
  const work = boxes.filter((box) => !isCheck(box, source.outline));
  const ids = work.flatMap((box) => declaredId(box) ?? []);
  if (ids.length === 0) return undefined;
  const fields = boxes.flatMap((box) => fieldsOf(box, source));
  const isMostlyNamed = 2 * ids.length >= work.length;
  if (fields.some(({ name, value }) => name === 'after' && ids.includes(idsIn(value)[0] ?? '')))
    return read(boxes, source);
  if (!isMostlyNamed || work.some(({ text }) => /\[P\]/.test(text))) return undefined;
  if (fields.some(isMeantForMyco)) return read(boxes, source);

  // Other people's lists have colons too: after a category, as in "fix: …", or after a number, as in "T001: …".
  const categories = ids.filter((id) => CATEGORY.test(id));
  if (new Set(categories).size < categories.length) return undefined;
  // This form would not read the "(depends on T1)" of a numbered series.
  const refers = ({ start, end }: Item): boolean =>
    referencesIn(source.outline.prose.slice(start, end), start).length > 0;
  if (work.every(({ text }) => leadingLabel(text)) && work.some(refers)) return undefined;
  if (!isOneList(work) && !ids.some((id) => /^\p{Ll}/u.test(id))) return undefined;
  return read(
    boxes.filter((box) => declaredId(box) !== undefined || !isCheck(box, source.outline)),
    source,
  );
}

/** myco's own form with few ids or none, known by its fields. */
export function readMycoByFields(source: Source): Reading | undefined {
  const boxes = outermostCheckboxes(source.outline.items);
  const fields = boxes.flatMap((box) => fieldsOf(box, source));
  const isOwn = fields.some(isMeantForMyco) || (fields.length > 0 && isOneList(boxes));
  return isOwn ? read(boxes, source) : undefined;
}

function isOneList(boxes: Item[]): boolean {
  return boxes.every(({ section }) => section === boxes[0]?.section);
}

function read(boxes: Item[], source: Source): Reading {
  const { diagnostics } = source;
  refuseBadIds(boxes, diagnostics);
  const tasks = boxes.map((box) => ({ box, draft: readTask(box, source) }));
  const drafts = tasks.map(({ draft }) => draft);
  // `after` may name an id that was made from a title.
  for (const [draft, id] of assignIds(drafts, diagnostics)) draft.id = id;
  const byId = new Map(drafts.map((draft) => [draft.id, draft]));
  for (const { box, draft } of tasks) {
    const fields = fieldsOf(box, source);
    for (const field of fields) {
      if (field.name === 'after') linkAfter(draft, field, byId, diagnostics);
      else applyField(draft, field, diagnostics);
    }
    flagOddMarks(box, draft.id ?? draft.title, source);
  }
  return { dialect: 'myco', drafts, guessed: boxes.some(hasPlainId) ? undefined : guessOrder(drafts, boxes, source) };
}

/** `api: …` shows that the writer knows this form, in which only `after` orders tasks. `**Setup**: …` is anyone's label. */
function hasPlainId(box: Item): boolean {
  return declaredId(box) !== undefined && !/^(?:\*|`?[\p{Lu}\p{Lo}])/u.test(box.text);
}

/** Returns the lists that leave some of their order open. */
function guessOrder(drafts: ParsedTask[], boxes: Item[], source: Source): ParsedTask[][] {
  const lists = linkList(drafts, boxes, source);
  yieldToStatedOrder(drafts);
  return lists.filter((list) => {
    const unstated = list.filter((draft) => !statesOrder(draft));
    return unstated.length > 1 || unstated.some(({ links }) => links.some(({ to }) => to.length > 0));
  });
}

export function declaredId(item: Item): string | undefined {
  return ID_AND_TITLE.exec(item.text)?.[1];
}

export function declaredTitle(item: Item): string {
  return ID_AND_TITLE.exec(item.text)?.[2] ?? item.text.replace(/:$/, '');
}

function fieldsOf(item: Item, { outline }: Source): Field[] {
  return item.children.flatMap((child) => fieldOf(child, outline.lines) ?? []);
}

function refuseBadIds(items: Item[], diagnostics: Diagnostics): void {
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
}

function readTask(item: Item, source: Source): ParsedTask {
  const { start, end, section } = item;
  const { lines } = source.outline;
  const title = declaredTitle(item);
  if (!title)
    throw source.diagnostics.invalid(start + 1, 'this task has no title.', 'Say what to do after the checkbox.');
  const fieldItems = fieldsOf(item, source).map((field) => field.item);
  const body = dedent(linesOutside(fieldItems, lines, { start: start + 1, end }));
  const marks = [markOf(item, lines)];
  return newParsedTask({
    start,
    end,
    section,
    id: declaredId(item),
    title,
    done: isTicked(item),
    marks,
    body,
    fields: fieldItems,
  });
}

function linkAfter(
  draft: ParsedTask,
  { value, item }: Field,
  byId: Map<ParsedTask['id'], ParsedTask>,
  diagnostics: Diagnostics,
): void {
  const to = idsIn(value).map((id) => {
    const other = byId.get(id);
    if (other) return other;
    const hint = `The ids of this plan are ${someOf([...byId.keys()].map(String), 20)}.`;
    throw diagnostics.invalid(item.start + 1, `"${draft.id}" is after "${id}", which is not a task.`, hint);
  });
  draft.links.push({ to, reason: `declared on line ${item.start + 1}`, source: 'stated' });
}
