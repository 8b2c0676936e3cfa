import type { Report } from '../../src/index.ts';
import type { TaskReport } from '../../src/internal.ts';
import { caveatsOf, changesOf, plural, outcomeOf, selectedTasks, type Outcome } from '../report-wording.ts';
import { columns } from './columns.ts';
import { cost, duration, tokens } from './figures.ts';
import { oneLine, type Paint, type Style } from './text.ts';

const HEADINGS = ['TASK', 'OUTCOME', 'TRIES', 'CHANGES', 'TIME', 'TOKENS', 'COST'];
const FIGURES = [2, 4, 5, 6];
const LONGEST_SENTENCE = 300;
const STYLES: Record<Outcome, Style> = {
  done: 'green',
  failed: 'red',
  cancelled: 'red',
  skipped: 'yellow',
  stopped: 'yellow',
  running: 'cyan',
  pending: 'dim',
};

export function reportText(report: Report, paint: Paint): string {
  const { session, status, title, forkOf, seconds, agents, usage, text, error } = report;
  const tasks = selectedTasks(report.tasks);
  const heading = `Session ${session} (${status}${forkOf ? `, a fork of ${forkOf}` : ''}): ${title}`;
  const totals = `${duration(seconds)}, ${plural(agents.length, 'agent')}, ${tokens(usage)} tokens, cost ${cost(usage)}.`;
  const closing = [text, error?.message ?? '', criticalPath(report)].map((words) => oneLine(words, LONGEST_SENTENCE));
  return [
    [paint('bold', oneLine(heading))],
    tasks.length > 0 ? table(tasks, status, paint) : [],
    tasks.flatMap((task) => failure(task, paint)),
    [...new Set(closing.filter(Boolean)), paint('dim', totals)],
  ]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n');
}

function table(tasks: TaskReport[], session: Report['status'], paint: Paint): string[] {
  const rows = tasks.map((task) => {
    const { path, title, attempts, seconds, usage } = task;
    const outcome = outcomeOf(task, session);
    const figures =
      seconds === null
        ? ['', '', '', '', '']
        : [String(attempts), changesOf(task), duration(seconds), tokens(usage), cost(usage)];
    const note = [...caveatsOf(task).map((caveat) => paint('yellow', `(${caveat})`)), paint('dim', oneLine(title, 48))];
    return [oneLine(path.slice(1)), paint(STYLES[outcome], outcome), ...figures, note.join(' ')];
  });
  const [headings = '', ...lines] = columns([HEADINGS, ...rows], FIGURES);
  return [paint('dim', headings), ...lines];
}

function failure({ path, status, error, branch }: TaskReport, paint: Paint): string[] {
  if (status !== 'failed' || !error) return [];
  const kept = branch ? ` Its work is on ${oneLine(branch)}.` : '';
  return [`${paint('red', `${oneLine(path.slice(1))} failed:`)} ${oneLine(error.message, LONGEST_SENTENCE)}${kept}`];
}

function criticalPath({ criticalPath: steps }: Report): string {
  const outermost = steps.map(({ path }) => path.slice(1)).filter((name) => !name.includes('/'));
  return outermost.length > 1 ? `Critical path: ${outermost.join(' → ')}.` : '';
}
