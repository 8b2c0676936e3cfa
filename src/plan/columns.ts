import { asideOfStatus } from './optional-tasks.ts';
import { leadingLabel } from './labels.ts';
import { plain, withoutLinks, type Table } from './outline.ts';
import { DEPENDS_WORDS, saysDone, TASK_WORDS, word } from './vocabulary.ts';

const ID = new RegExp(
  `^(?:(?:${TASK_WORDS}) ?)?(?:id|#|no\\.?|n[º°]|№|nr\\.?|key|step|序号?|编号|編號|番号|번호)$`,
  'iu',
);
const OTHER_ID = /^(?:[a-z]+-|\p{Lu}{1,3}-?)\d+$/u;
const TASK = word(`(?:${TASK_WORDS})[sn]?|work(?: item)?|step|action|deliverable|задачи`, '^');
const TITLE = word(
  'title|name|description|summary|what|item|título|descripción|descrição|titel|beschreibung|описание|название|名称|标题|描述|内容',
  '^',
);
const AFTER = word(`${DEPENDS_WORDS}|after|requires|needs|predecessors?|requiere|前置`, '^');
const STATUS = word('^(?:state|done|progress)|status|estado|état|statut|статус|状态|狀態|状態|ステータス|상태');

export interface Cell {
  text: string;
  /** Where its text starts in the line. */
  column: number;
}

export interface Row {
  /** From 0. */
  start: number;
  cells: Cell[];
}

/** A table, and which of its columns is which. */
export interface Columns {
  table: Table;
  headers: string[];
  rows: Row[];
  id?: number;
  title?: number;
  after?: number;
  status?: number;
  /** Whether a header says that the rows are tasks. */
  listsTasks: boolean;
}

/** Finds each column by its header or, in a language whose words are unknown, by what it holds. */
export function columnsOf(table: Table, lines: string[]): Columns {
  const [header, , ...rows] = lines
    .slice(table.start, table.end)
    .map((line, index) => ({ start: table.start + index, cells: cellsOf(line) }));
  const headers = header?.cells.map(({ text }) => plain(text) || text) ?? [];
  const free = new Set(headers.keys());
  const take = (fits: (index: number) => boolean): number | undefined => {
    const found = [...free].find(fits);
    if (found !== undefined) free.delete(found);
    return found;
  };
  const headed = (pattern: RegExp): number | undefined => take((index) => pattern.test(headers[index] ?? ''));
  const mostly = (index: number, fits: (text: string) => boolean): boolean => {
    const filled = rows.map(({ cells }) => cells[index]?.text ?? '').filter((text) => /[^\s—–-]/.test(text));
    return filled.length > 0 && 2 * filled.filter(fits).length >= filled.length;
  };

  const id =
    headed(ID) ??
    take(
      (index) =>
        index === 0 &&
        mostly(
          0,
          (text) => leadingLabel(`${plain(withoutLinks(text))}:`)?.rest === '' || OTHER_ID.test(withoutLinks(text)),
        ),
    );
  const ids = new Set(rows.map(({ cells }) => plain(cells[id ?? -1]?.text ?? '')).filter((text) => /\D/.test(text)));
  const [namedAfter, namedStatus, task] = [headed(AFTER), headed(STATUS), headed(TASK)];
  const title = task ?? headed(TITLE) ?? take((index) => id !== undefined && index === id + 1);
  const after =
    namedAfter ??
    take(
      (index) =>
        !/block|parallel/i.test(headers[index] ?? '') &&
        mostly(index, (text) => text.split(/[,、\s]+/).every((part) => ids.has(part))),
    );
  const status =
    namedStatus ??
    take((index) =>
      mostly(
        index,
        (text) => saysDone(text) || /^(?:todo|☐|⬜|\[ \])$/i.test(text) || asideOfStatus(text) === 'blocked',
      ),
    );
  return {
    table,
    headers,
    rows,
    id,
    title,
    after,
    status,
    listsTasks: task !== undefined || TASK.test(headers[id ?? -1] ?? ''),
  };
}

function cellsOf(line: string): Cell[] {
  const cells: Cell[] = [];
  let from = 0;
  for (const raw of line.split(/(?<!\\)\|/)) {
    const text = raw.trim();
    cells.push({ text, column: from + (text ? raw.indexOf(text) : Math.min(1, raw.length)) });
    from += raw.length + 1;
  }
  return cells.slice(cells[0]?.text ? 0 : 1, cells.at(-1)?.text ? undefined : -1);
}
