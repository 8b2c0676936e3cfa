import { leadingLabel } from './labels.ts';
import { optionalByStatus } from './optional-tasks.ts';
import { plainText, withoutLinks, type TableSpan } from './outline.ts';
import { DEPENDS_WORDS, saysDone, TASK_WORDS, wordPattern } from './vocabulary.ts';

const ID = new RegExp(
  `^(?:(?:${TASK_WORDS}) ?)?(?:id|#|no\\.?|n[º°]|№|nr\\.?|key|step|序号?|编号|編號|番号|번호)$`,
  'iu',
);
const OTHER_ID = /^(?:[a-z]+-|\p{Lu}{1,3}-?)\d+$/u;
const TASK = wordPattern(`(?:${TASK_WORDS})[sn]?|work(?: item)?|step|action|deliverable|задачи`, '^');
const TITLE = wordPattern(
  'title|name|description|summary|what|item|título|descripción|descrição|titel|beschreibung|описание|название|名称|标题|描述|内容',
  '^',
);
const AFTER = wordPattern(`${DEPENDS_WORDS}|after|requires|needs|predecessors?|requiere|前置`, '^');
const STATUS = wordPattern('^(?:state|done|progress)|status|estado|état|statut|статус|状态|狀態|状態|ステータス|상태');

export interface Cell {
  text: string;
  /** 0-based position of the cell's text in its line. */
  column: number;
}

export interface Row {
  /** 0-based line of the row. */
  start: number;
  cells: Cell[];
}

/** A Markdown table. `id`, `title`, `after` and `status` are the indexes of the columns that hold those things. */
export interface TaskTable {
  table: TableSpan;
  headers: string[];
  rows: Row[];
  id?: number;
  title?: number;
  after?: number;
  status?: number;
  /** Whether a header says that the rows are tasks. */
  listsTasks: boolean;
}

/** Identifies each column by its header or, if the header is not a known word, by what most of its cells hold. */
export function identifyColumns(table: TableSpan, lines: string[]): TaskTable {
  const [header, , ...rows] = lines
    .slice(table.start, table.end)
    .map((line, index) => ({ start: table.start + index, cells: cellsOf(line) }));
  const headers = header?.cells.map(({ text }) => plainText(text) || text) ?? [];
  const unidentified = new Set(headers.keys());
  const take = (fits: (index: number) => boolean): number | undefined => {
    const found = [...unidentified].find(fits);
    if (found !== undefined) unidentified.delete(found);
    return found;
  };
  const byHeader = (pattern: RegExp): number | undefined => take((index) => pattern.test(headers[index] ?? ''));
  const textsIn = (index = -1): string[] => rows.map(({ cells }) => cells[index]?.text ?? '');
  const mostCellsAre = (index: number, fits: (text: string) => boolean): boolean => {
    const filled = textsIn(index).filter((text) => /[^\s—–-]/.test(text));
    return filled.length > 0 && 2 * filled.filter(fits).length >= filled.length;
  };
  const isId = (text: string): boolean =>
    leadingLabel(`${plainText(withoutLinks(text))}:`)?.rest === '' || OTHER_ID.test(withoutLinks(text));
  const isStatus = (text: string): boolean =>
    saysDone(text) || /^(?:todo|☐|⬜|\[ \])$/i.test(text) || optionalByStatus(text) === 'blocked';

  const id = byHeader(ID) ?? take((index) => index === 0 && mostCellsAre(0, isId));
  const ids = new Set(textsIn(id).map(plainText));
  const [namedAfter, namedStatus, task] = [byHeader(AFTER), byHeader(STATUS), byHeader(TASK)];
  const title = task ?? byHeader(TITLE) ?? take((index) => id !== undefined && index === id + 1);
  const isIdList = (text: string): boolean => text.split(/[,、\s]+/).every((part) => ids.has(part) && /\D/.test(part));
  const after =
    namedAfter ?? take((index) => !/block|parallel/i.test(headers[index] ?? '') && mostCellsAre(index, isIdList));
  const status = namedStatus ?? take((index) => mostCellsAre(index, isStatus));
  const listsTasks = task !== undefined || TASK.test(headers[id ?? -1] ?? '');
  return { table, headers, rows, id, title, after, status, listsTasks };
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
