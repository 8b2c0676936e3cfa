import type { Result, TaskView } from '../../src/index.ts';
import { attentionItems } from '../attention-items.ts';
import { countFlagged, selectedTasks, statusOrFlag, type TaskOutcome } from '../wording.ts';
import { denialLines } from './approvals.ts';
import { briefAttentionLines } from './attention-lines.ts';
import { joinBlocks, notedTable, terminalOf, type NotedRow, type Terminal } from './columns.ts';
import { evidenceLines } from './evidence-lines.ts';
import { budgetNote, cost, duration, tokens } from './format-numbers.ts';
import { oneLine, type Paint, type Style } from './text.ts';

const HEADINGS = ['TASK', 'STATE', 'TRIES', 'TIME', 'TOKENS', 'COST'];
const NUMBER_COLUMNS = [2, 3, 4, 5];
const PHASES = { setup: 'setup', work: 'working', gate: 'gate', merge: 'merging' };
const URGENCY = { failed: 1, pending: 2, cancelled: 3, skipped: 3, done: 3 };
export const OUTCOME_STYLES: Record<TaskOutcome, Style> = {
  done: 'green',
  flagged: 'yellow',
  failed: 'red',
  cancelled: 'red',
  skipped: 'yellow',
  stopped: 'yellow',
  running: 'cyan',
  pending: 'dim',
};

/** The tasks of a live run, in at most `rows` lines. When not all fit, the running and the failed come first. */
export function liveTaskTable(all: TaskView[], rows: number): string[] {
  const tasks = selectedTasks(all);
  if (tasks.length === 0) return [];
  const terminal = terminalOf(process.stderr);
  if (tasks.length < rows) return table(tasks, terminal);

  const urgency = ({ phase, status }: TaskView): number => (phase ? 0 : URGENCY[status]);
  const shown = new Set(tasks.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, Math.max(0, rows - 2)));
  const done = tasks.filter(({ status }) => status === 'done').length;
  const rest = terminal.paint('dim', `and ${tasks.length - shown.size} more; ${done} of ${tasks.length} done`);
  const inPlanOrder = tasks.filter((task) => shown.has(task));
  return [...table(inPlanOrder, terminal), rest];
}

/** How a plan ended: what needs the user, a row for each task, the evidence, and where the work is. */
export function planSummary(result: Result, terminal: Terminal = terminalOf(process.stdout)): string {
  const tasks = selectedTasks(result.tasks);
  if (tasks.length === 0) return result.text;
  const { paint } = terminal;
  const run = { ...result, tasks };
  const totals = `Session ${result.session}: ${tokens(result.usage)} tokens, cost ${cost(result.usage)}.`;
  const flagged = countFlagged(result);
  const closing = [
    oneLine(result.text),
    flagged && paint('yellow', flagged),
    paint('dim', totals + budgetNote(result.budget)),
  ];
  return `\n${joinBlocks([
    briefAttentionLines(attentionItems(run), result.session, terminal),
    denialLines(result, paint),
    table(tasks, terminal),
    evidenceLines(run, 'brief', terminal),
    closing.filter(Boolean),
  ])}`;
}

function table(tasks: TaskView[], terminal: Terminal): string[] {
  const rows = tasks.map((task): NotedRow => {
    const { path, attempts, seconds, usage } = task;
    const numbers =
      seconds === null ? ['', '', '', ''] : [String(attempts), duration(seconds), tokens(usage), cost(usage)];
    const { marks, note } = taskNote(task);
    const cells = [path.slice(1), stateCell(task, terminal.paint), ...numbers];
    return { cells, marks: marks.map((mark) => terminal.paint('dim', mark)), note };
  });
  return notedTable(HEADINGS, rows, NUMBER_COLUMNS, terminal);
}

function stateCell(task: TaskView, paint: Paint): string {
  const { state, phase } = task;
  if (state === 'paused' || state === 'await-approval') return paint('yellow', state);
  if (phase) return paint('cyan', state === 'waiting' ? state : PHASES[phase]);
  const outcome = statusOrFlag(task);
  return paint(OUTCOME_STYLES[outcome], outcome);
}

function taskNote({ status, commit, empty, gated, branch, error, title }: TaskView): Omit<NotedRow, 'cells'> {
  if (status === 'skipped') return { marks: [oneLine(error?.message ?? '')], note: '' };
  // A failed task's branch is left out here, since it is at the top of the summary.
  if (branch && status !== 'failed') return { marks: [branch], note: '' };
  const marks = [commit?.slice(0, 7), empty && '(changed nothing)', !gated && '(no gate)'];
  return { marks: marks.filter((mark) => typeof mark === 'string'), note: title };
}
