import { startOf } from '../../core/cuts.ts';
import { paragraphs } from '../../core/text.ts';
import { labelledBoxes } from '../labelled-boxes.ts';
import { leadingLabel } from '../labels.ts';
import { linkInOrder } from '../link-tasks.ts';
import { optionalBySection, optionalByStatus, optionalByTitle } from '../optional-tasks.ts';
import { plainText, withoutLinks, type Outline } from '../outline.ts';
import { pathsIn } from '../paths-in-text.ts';
import type { DoneMark } from '../plan.ts';
import { newParsedTask, type ParsedTask, type PlanSource, type ReaderResult } from '../reader.ts';
import { identifyColumns, type Cell, type Row, type TaskTable } from '../table-columns.ts';
import { labelledHeadings, numberedHeadings, sectionTasks, withoutNested } from '../task-from-section.ts';
import { holdsCriteria, saysDone, TASK_WORDS } from '../vocabulary.ts';
import { stepHeadings } from './plan-mode.ts';

/** The status in a cell, without any comment after it: "Done" in "Done (see PR 12)". */
const STATUS_ITSELF = /^\[.?\]|^[^(（:：;,，—–<]*?(?=\s?[(（:：;,，—–<]| - |$)/u;
const MAX_ID_LENGTH = 60;
const TICK = /^[✅✔]|[✅✔]\ufe0f?$/u;
/** The header of a column of files. A table of files may number its rows by step, but does not list tasks. */
const FILE = /^(?:files?|paths?|文件|archivos?|файлы?)$/i;
const BOX = /^\[.\] */;
/** For an open status, the done status in the same style or language. */
const DONE_FOR: [RegExp, string][] = [
  [/^\[.?\]$/, '[x]'],
  [/^[☐⬜]/u, '✅'],
  [/^no$/i, 'yes'],
  [/\p{sc=Han}/u, '完成'],
  [/\p{sc=Cyrillic}/u, 'готово'],
];

/** Reads a table whose rows have an id, a task, and a dependency or a status. */
export function readTable(source: PlanSource): ReaderResult | undefined {
  const tables = candidateTables(source).filter(
    ({ id, title, after, listsTasks, headers }) =>
      id !== undefined &&
      (after !== undefined || !FILE.test(headers[title ?? -1] ?? '')) &&
      (listsTasks || (after !== undefined && title !== undefined)),
  );
  if (tables.length === 0) return undefined;
  // Leave the plan to another dialect if the table only summarises a fuller list of boxes or headings.
  const rows = tables.reduce((sum, table) => sum + table.rows.length, 0);
  const isSummary = labelledBoxes(source).length >= rows || numberedHeadings(TASK_WORDS, source).length > rows;
  return isSummary ? undefined : readTables(tables, source);
}

/** Reads a table of tasks that may lack ids. This reader is tried late, so any other list of tasks wins over it. */
export function readLooseTable(source: PlanSource): ReaderResult | undefined {
  const mayHoldTasks = ({ id, title, listsTasks }: TaskTable): boolean =>
    listsTasks || (id !== undefined && title !== undefined);
  return readTables(candidateTables(source).filter(mayHoldTasks), source);
}

function candidateTables({ outline }: PlanSource): TaskTable[] {
  return outline.tables
    .filter(({ section }) => !holdsCriteria(section, outline))
    .map((table) => identifyColumns(table, outline.lines))
    .filter(({ after, status }) => after !== undefined || status !== undefined);
}

function readTables(tables: TaskTable[], source: PlanSource): ReaderResult | undefined {
  const tasks: ParsedTask[] = [];
  const earlier = new Map<string | undefined, ParsedTask>();
  for (const columns of tables) {
    const doneWord = columns.rows
      .map(({ cells }) => statusOf(cells[columns.status ?? -1]))
      .find((status) => isDone(status) && !/\d/.test(status));
    const own = columns.rows.flatMap((row) => readRow(row, columns, doneWord, source.outline) ?? []);
    // A second table with the same ids says more about the same tasks.
    const isRepeat =
      own.length > 0 &&
      own.every(({ id }) => id && earlier.has(id)) &&
      columns.headers.join() !== tables[0]?.headers.join();
    for (const task of own) {
      const first = earlier.get(task.id);
      if (first && isRepeat) mergeInto(first, task);
      else tasks.push(task);
      if (!first) earlier.set(task.id, task);
    }
  }
  if (tasks.length === 0) return undefined;

  const statesOrder = tables.some(({ after }) => after !== undefined);
  const byLabel = new Map(tasks.map((task) => [task.label ?? task.id, task]));
  const kinds = [numberedHeadings(TASK_WORDS, source), stepHeadings(source), labelledHeadings(source)];
  const headings = (kinds.find((kind) => kind.some(({ label }) => byLabel.has(label))) ?? []).filter(
    ({ label, section }) =>
      byLabel.has(label) && !tables.some(({ table }) => section.start < table.start && table.start < section.end),
  );
  for (const detail of sectionTasks(withoutNested(headings), source)) {
    const task = byLabel.get(detail.label);
    if (task) mergeInto(task, statesOrder ? { ...detail, references: [] } : detail);
  }
  // Without a column of dependencies, nothing says that the rows are independent, so they run in order.
  if (!statesOrder) linkInOrder(tasks);
  return { dialect: 'table', tasks, statesOrder };
}

function readRow(row: Row, columns: TaskTable, doneWord: string | undefined, outline: Outline): ParsedTask | undefined {
  const { start, cells } = row;
  const { section } = columns.table;
  const textAt = (index = -1): string => cells[index]?.text ?? '';
  const written = plainText(withoutLinks(textAt(columns.id).replace(BOX, '')).replaceAll('~~', ''));
  const inTitle = columns.id === undefined ? leadingLabel(textAt(columns.title)) : undefined;
  const [firstWord = ''] = written.replace(/^step /i, '').split(' ');
  const id = inTitle?.label ?? leadingLabel(`${written}:`)?.label ?? (startOf(firstWord, MAX_ID_LENGTH) || undefined);
  const title = inTitle?.rest || textAt(columns.title) || written;
  // A row with one cell filled is a heading inside the table.
  if (!title || cells.filter(({ text }) => text).length < (columns.id === undefined && !title.startsWith('**') ? 1 : 2))
    return undefined;

  const statusColumn = columns.status ?? (BOX.test(textAt(columns.id)) ? columns.id : undefined);
  const status = cells[statusColumn ?? -1];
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
    optionalReason:
      optionalByStatus(status?.text ?? '') ?? optionalByTitle(title) ?? optionalBySection(section, outline),
    body: others.map(([index, header]) => `${header}: ${textAt(index)}`).join('\n'),
    files: pathsIn([title, ...others.map(([index]) => textAt(index))]),
    references: columns.after === undefined ? [] : [{ text: textAt(columns.after), line: start + 1 }],
  });
}

/** Merges into a task what another row, or a section with the same id, says about it. */
function mergeInto(task: ParsedTask, more: ParsedTask): void {
  if (task.marks.length === 0) Object.assign(task, { marks: more.marks, done: task.done || more.done });
  if (leadingLabel(`${task.title}:`)?.rest === '') task.title = more.title;
  task.body = paragraphs(task.body, more.body);
  task.optionalReason ??= more.optionalReason;
  task.verify ??= more.verify;
  task.files = task.files.concat(more.files);
  task.references = task.references.concat(more.references);
  (task.details ??= []).push(more);
}

function isDone(status: string): boolean {
  return saysDone(status) || /^yes$/i.test(status);
}

function statusMark(cell: Cell, line: number, doneWord: string | undefined): DoneMark {
  const status = statusOf(cell);
  const done = isDone(cell.text);
  const closed = doneWord ?? DONE_FOR.find(([open]) => open.test(status))?.[1] ?? 'done';
  const opposite = done ? (status === '[x]' ? '[ ]' : 'todo') : closed;
  return { line, column: cell.column, length: status.length, done, opposite };
}

function statusOf(cell: Cell | undefined): string {
  const text = cell?.text ?? '';
  const status = STATUS_ITSELF.exec(text)?.[0];
  // If the cell starts with emphasis, as in `**Done**`, take all of it, so that no stray `**` is left after a rewrite.
  return status && !/^[*`_]/.test(text) ? status : text;
}
