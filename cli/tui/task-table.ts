import type { Result, TaskView } from '../../src/index.ts';
import { explain, paintStderr } from '../output.ts';
import { selectedTasks, type TaskOutcome } from '../wording.ts';
import { denialLines } from './approvals.ts';
import { headedTable } from './columns.ts';
import { budgetNote, cost, duration, tokens } from './format-numbers.ts';
import { oneLine, type Paint, type Style } from './text.ts';

const HEADINGS = ['TASK', 'STATE', 'TRIES', 'TIME', 'TOKENS', 'COST'];
const NUMBER_COLUMNS = [2, 3, 4, 5];
const PHASES = { setup: 'setup', work: 'working', gate: 'gate', merge: 'merging' };
const URGENCY = { failed: 1, pending: 2, cancelled: 3, skipped: 3, done: 3 };
export const OUTCOME_STYLES: Record<TaskOutcome, Style> = {
  done: 'green',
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
  if (tasks.length < rows) return table(tasks, paintStderr);

  const urgency = ({ phase, status }: TaskView): number => (phase ? 0 : URGENCY[status]);
  const shown = new Set(tasks.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, Math.max(0, rows - 2)));
  const done = tasks.filter(({ status }) => status === 'done').length;
  const rest = paintStderr('dim', `and ${tasks.length - shown.size} more; ${done} of ${tasks.length} done`);
  const inPlanOrder = tasks.filter((task) => shown.has(task));
  return [...table(inPlanOrder, paintStderr), rest];
}

/** How a plan ended: a row for each task, why each failure failed, and where the work is. */
export function planSummary(result: Result, paint: Paint): string {
  const tasks = selectedTasks(result.tasks);
  if (tasks.length === 0) return result.text;
  const failures = tasks.flatMap(({ path, status, error, branch }) => {
    if (status !== 'failed' || !error) return [];
    return `${paint('red', `${path.slice(1)} failed:`)} ${explain(error)}${branch ? `\n  Its work is on ${branch}.` : ''}`;
  });
  const totals = `Session ${result.session}: ${tokens(result.usage)} tokens, cost ${cost(result.usage)}.`;
  const closing = [oneLine(result.text), paint('dim', totals + budgetNote(result.budget))].filter(Boolean).join('\n');
  return `\n${[table(tasks, paint).join('\n'), ...failures, ...denialLines(result, paint), closing].join('\n\n')}`;
}

function table(tasks: TaskView[], paint: Paint): string[] {
  const rows = tasks.map((task) => {
    const { path, attempts, seconds, usage } = task;
    const numbers =
      seconds === null ? ['', '', '', ''] : [String(attempts), duration(seconds), tokens(usage), cost(usage)];
    return [path.slice(1), stateCell(task, paint), ...numbers, paint('dim', taskNote(task))];
  });
  return headedTable(HEADINGS, rows, paint, NUMBER_COLUMNS);
}

function stateCell({ state, phase, status }: TaskView, paint: Paint): string {
  if (state === 'paused' || state === 'await-approval') return paint('yellow', state);
  return phase ? paint('cyan', state === 'waiting' ? state : PHASES[phase]) : paint(OUTCOME_STYLES[status], status);
}

function taskNote({ status, commit, empty, gated, branch, error, title }: TaskView): string {
  if (status === 'skipped') return oneLine(error?.message ?? '');
  const caveats = [empty && '(changed nothing)', !gated && '(no gate)'];
  return branch ?? [commit?.slice(0, 7), ...caveats, oneLine(title, 48)].filter(Boolean).join(' ');
}
