import type { Report } from '../../src/index.ts';
import type { TaskReport } from '../../src/internal.ts';
import { taskCaveats, describeChanges, plural, taskOutcome, selectedTasks } from '../wording.ts';
import { headedTable } from './columns.ts';
import { cost, duration, tokens } from './format-numbers.ts';
import { OUTCOME_STYLES } from './task-table.ts';
import { oneLine, type Paint } from './text.ts';

const HEADINGS = ['TASK', 'OUTCOME', 'TRIES', 'CHANGES', 'TIME', 'TOKENS', 'COST'];
const NUMBER_COLUMNS = [2, 4, 5, 6];
const MAX_SENTENCE_CHARS = 300;

export function reportText(report: Report, paint: Paint): string {
  const { session, status, title, forkOf, seconds, agents, usage, text, error } = report;
  const tasks = selectedTasks(report.tasks);
  const heading = `Session ${session} (${status}${forkOf ? `, a fork of ${forkOf}` : ''}): ${title}`;
  const totals = `${duration(seconds)}, ${plural(agents.length, 'agent')}, ${tokens(usage)} tokens, cost ${cost(usage)}.`;
  const closing = [text, error?.message ?? '', criticalPath(report)].map((words) => oneLine(words, MAX_SENTENCE_CHARS));
  return [
    [paint('bold', oneLine(heading))],
    tasks.length > 0 ? table(tasks, status, paint) : [],
    tasks.flatMap((task) => failureLines(task, paint)),
    [...new Set(closing.filter(Boolean)), paint('dim', totals)],
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function table(tasks: TaskReport[], session: Report['status'], paint: Paint): string[] {
  const rows = tasks.map((task) => {
    const { path, title, attempts, seconds, usage } = task;
    const outcome = taskOutcome(task, session);
    const numbers =
      seconds === null
        ? ['', '', '', '', '']
        : [String(attempts), describeChanges(task), duration(seconds), tokens(usage), cost(usage)];
    const caveats = taskCaveats(task).map((caveat) => paint('yellow', `(${caveat})`));
    const note = [...caveats, paint('dim', oneLine(title, 48))];
    return [oneLine(path.slice(1)), paint(OUTCOME_STYLES[outcome], outcome), ...numbers, note.join(' ')];
  });
  return headedTable(HEADINGS, rows, paint, NUMBER_COLUMNS);
}

function failureLines({ path, status, error, branch }: TaskReport, paint: Paint): string[] {
  if (status !== 'failed' || !error) return [];
  const kept = branch ? ` Its work is on ${oneLine(branch)}.` : '';
  return [`${paint('red', `${oneLine(path.slice(1))} failed:`)} ${oneLine(error.message, MAX_SENTENCE_CHARS)}${kept}`];
}

function criticalPath({ criticalPath: steps }: Report): string {
  const outermost = steps.map(({ path }) => path.slice(1)).filter((name) => !name.includes('/'));
  return outermost.length > 1 ? `Critical path: ${outermost.join(' → ')}.` : '';
}
