import { paragraphs } from '../../core/text.ts';
import { asideOfSection, asideOfStatus, asideOfTitle } from '../optional-tasks.ts';
import { columnsOf, type Cell, type Columns, type Row } from '../columns.ts';
import { newParsedTask, type ParsedTask, type Reading, type Source } from '../reader.ts';
import { labelledBoxes } from '../labelled-boxes.ts';
import { leadingLabel } from '../labels.ts';
import { plain, withoutLinks } from '../outline.ts';
import { pathsIn } from '../paths.ts';
import type { DoneMark } from '../plan.ts';
import { labelledHeadings, numberedHeadings, sectionTasks, unnested } from '../section-task.ts';
import { linkInOrder } from '../stages.ts';
import { holdsChecks, saysDone, TASK_WORDS } from '../vocabulary.ts';
import { stepHeadings } from './plan-mode.ts';

/** A status ends where a comment on it starts. */
const STATUS_ITSELF = /^\[.?\]|^[^(（:：;,，—–<]*?(?=\s?[(（:：;,，—–<]| - |$)/u;
const LONGEST_ID = 60;
const TICK = /^[✅✔]|[✅✔]\ufe0f?$/u;
/** The header of a summary of files, which may number its rows by step. */
const FILE = /^(?:files?|paths?|文件|archivos?|файлы?)$/i;
const BOX = /^\[.\] */;
const DONE_FOR: [RegExp, string][] = [
  [/^\[.?\]$/, '[x]'],
  [/^[☐⬜]/u, '✅'],
  [/^no$/i, 'yes'],
  [/\p{sc=Han}/u, '完成'],
  [/\p{sc=Cyrillic}/u, 'готово'],
];

/** Rows with an id, a task, and a dependency or a status. */
export function readTable(source: Source): Reading | undefined {
  const tables = candidates(source).filter(
    ({ id, title, after, listsTasks, headers }) =>
      id !== undefined &&
      (after !== undefined || !FILE.test(headers[title ?? -1] ?? '')) &&
      (listsTasks || (after !== undefined && title !== undefined)),
  );
  if (tables.length === 0) return undefined;
  // A table that only sums up a fuller list is not the list.
  const rows = tables.reduce((sum, table) => sum + table.rows.length, 0);
  const isSummary = labelledBoxes(source.outline).length >= rows || numberedHeadings(TASK_WORDS, source).length > rows;
  return isSummary ? undefined : read(tables, source);
}

/** A table of tasks without ids counts only where there is no other list. */
export function readLooseTable(source: Source): Reading | undefined {
  return read(
    candidates(source).filter(({ id, title, listsTasks }) => listsTasks || (id !== undefined && title !== undefined)),
    source,
  );
}

function candidates({ outline }: Source): Columns[] {
  return outline.tables
    .filter(({ section }) => !holdsChecks(section, outline))
    .map((table) => columnsOf(table, outline.lines))
    .filter(({ after, status }) => after !== undefined || status !== undefined);
}

function read(tables: Columns[], source: Source): Reading | undefined {
  const drafts: ParsedTask[] = [];
  const earlier = new Map<string | undefined, ParsedTask>();
  for (const columns of tables) {
    const doneWord = columns.rows
      .map((row) => statusOf(cellAt(row, columns.status)))
      .find((status) => isDone(status) && !/\d/.test(status));
    const own = columns.rows.flatMap((row) => readRow(row, columns, doneWord, source) ?? []);
    // A second table with the same ids says more about the same tasks.
    const isRepeat =
      own.length > 0 &&
      own.every(({ id }) => id && earlier.has(id)) &&
      columns.headers.join() !== tables[0]?.headers.join();
    for (const draft of own) {
      const first = earlier.get(draft.id);
      if (first && isRepeat) join(first, draft);
      else drafts.push(draft);
      if (!first) earlier.set(draft.id, draft);
    }
  }
  if (drafts.length === 0) return undefined;

  const statesOrder = tables.some(({ after }) => after !== undefined);
  const byLabel = new Map(drafts.map((draft) => [draft.label ?? draft.id, draft]));
  const kinds = [numberedHeadings(TASK_WORDS, source), stepHeadings(source), labelledHeadings(source)];
  const headings = (kinds.find((kind) => kind.some(({ label }) => byLabel.has(label))) ?? []).filter(
    ({ label, section }) =>
      byLabel.has(label) && !tables.some(({ table }) => section.start < table.start && table.start < section.end),
  );
  for (const detail of sectionTasks(unnested(headings), source)) {
    const draft = byLabel.get(detail.label);
    if (draft) join(draft, statesOrder ? { ...detail, references: [] } : detail);
  }
  // With no column for it, nothing says that the rows are independent.
  if (!statesOrder) linkInOrder(drafts);
  return { dialect: 'table', drafts, statesOrder };
}

function readRow(
  row: Row,
  columns: Columns,
  doneWord: string | undefined,
  { outline }: Source,
): ParsedTask | undefined {
  const { start, cells } = row;
  const { section } = columns.table;
  const textAt = (index: number | undefined): string => cellAt(row, index)?.text ?? '';
  const written = plain(withoutLinks(textAt(columns.id).replace(BOX, '')).replaceAll('~~', ''));
  const inTitle = columns.id === undefined ? leadingLabel(textAt(columns.title)) : undefined;
  const id =
    inTitle?.label ??
    leadingLabel(`${written}:`)?.label ??
    (written
      .replace(/^step /i, '')
      .split(' ')[0]
      ?.slice(0, LONGEST_ID) ||
      undefined);
  const title = inTitle?.rest || textAt(columns.title) || written;
  // A row with one cell filled is a heading inside the table.
  if (!title || cells.filter(({ text }) => text).length < (columns.id === undefined && !title.startsWith('**') ? 1 : 2))
    return undefined;

  const status = cellAt(row, columns.status ?? (BOX.test(textAt(columns.id)) ? columns.id : undefined));
  const others = [...columns.headers.entries()].filter(
    ([index]) => textAt(index) && ![columns.id, columns.title, columns.after, columns.status].includes(index),
  );
  return newParsedTask({
    start,
    end: start + 1,
    section,
    id,
    title,
    done: status ? isDone(status.text) : [textAt(columns.id), title].some((text) => TICK.test(text)),
    marks: status ? [statusMark(status, start + 1, doneWord)] : [],
    aside: asideOfStatus(status?.text ?? '') ?? asideOfTitle(title) ?? asideOfSection(section, outline),
    body: others.map(([index, header]) => `${header}: ${textAt(index)}`).join('\n'),
    files: pathsIn([title, ...others.map(([index]) => textAt(index))]),
    references: columns.after === undefined ? [] : [{ text: textAt(columns.after), line: start + 1 }],
  });
}

/** Adds what another row or a section says of the same task. */
function join(draft: ParsedTask, more: ParsedTask): void {
  if (draft.marks.length === 0) Object.assign(draft, { marks: more.marks, done: draft.done || more.done });
  if (leadingLabel(`${draft.title}:`)?.rest === '') draft.title = more.title;
  draft.body = paragraphs(draft.body, more.body);
  draft.aside ??= more.aside;
  draft.verify ??= more.verify;
  draft.files = draft.files.concat(more.files);
  draft.references = draft.references.concat(more.references);
  (draft.annexes ??= []).push(more);
}

function isDone(status: string): boolean {
  return saysDone(status) || /^yes$/i.test(status);
}

function statusMark(cell: Cell, line: number, doneWord: string | undefined): DoneMark {
  const status = statusOf(cell);
  const done = isDone(cell.text);
  const closed = doneWord ?? DONE_FOR.find(([open]) => open.test(status))?.[1] ?? 'done';
  return {
    line,
    column: cell.column,
    length: status.length,
    done,
    opposite: done ? (status === '[x]' ? '[ ]' : 'todo') : closed,
  };
}

function statusOf(cell: Cell | undefined): string {
  const text = cell?.text ?? '';
  const status = STATUS_ITSELF.exec(text)?.[0];
  // Emphasis around the whole cell must go with it.
  return status && !/^[*`_]/.test(text) ? status : text;
}

function cellAt({ cells }: Row, index: number | undefined): Cell | undefined {
  return index === undefined ? undefined : cells[index];
}
