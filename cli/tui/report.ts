import type { Report } from '../../src/index.ts';
import { plural, type TaskReport } from '../../src/internal.ts';
import { itemsOfReport } from '../attention-items.ts';
import { countFlagged, taskCaveats, describeChanges, taskOutcome, selectedTasks } from '../wording.ts';
import { attentionLines } from './attention-lines.ts';
import { joinBlocks, notedTable, terminalOf, wrapped, type Terminal } from './columns.ts';
import { evidenceLines } from './evidence-lines.ts';
import { cost, duration, tokens } from './format-numbers.ts';
import { OUTCOME_STYLES } from './task-table.ts';
import { oneLine } from './text.ts';

const HEADINGS = ['TASK', 'OUTCOME', 'TRIES', 'CHANGES', 'TIME', 'TOKENS', 'COST'];
const NUMBER_COLUMNS = [2, 4, 5, 6];
const MAX_SENTENCE_CHARS = 300;

/** What `myco report` prints: all that needs the user, the tasks, their evidence, and how the session ended. */
export function reportText(report: Report, terminal: Terminal = terminalOf(process.stdout)): string {
  const { session, status, title, forkOf, seconds, agents, usage, text, error } = report;
  const { paint, width } = terminal;
  const tasks = selectedTasks(report.tasks);
  const run = { ...report, tasks };
  const heading = `Session ${session} (${status}${forkOf ? `, a fork of ${forkOf}` : ''}): ${title}`;
  const totals = `${duration(seconds)}, ${plural(agents.length, 'agent')}, ${tokens(usage)} tokens, cost ${cost(usage)}.`;
  const flagged = countFlagged(run);
  return joinBlocks([
    [paint('bold', oneLine(heading))],
    attentionLines(itemsOfReport(run), terminal),
    tasks.length > 0 ? table(tasks, status, terminal) : [],
    evidenceLines(run, 'full', terminal),
    [
      text === error?.message ? '' : oneLine(text, MAX_SENTENCE_CHARS),
      flagged && paint('yellow', flagged),
      ...wrapped(oneLine(criticalPath(report), MAX_SENTENCE_CHARS), width, '  '),
      paint('dim', totals),
    ].filter(Boolean),
  ]);
}

function table(tasks: TaskReport[], session: Report['status'], terminal: Terminal): string[] {
  const rows = tasks.map((task) => {
    const { path, title, attempts, seconds, usage } = task;
    const outcome = taskOutcome(task, session);
    const numbers =
      seconds === null
        ? ['', '', '', '', '']
        : [String(attempts), describeChanges(task), duration(seconds), tokens(usage), cost(usage)];
    const cells = [oneLine(path.slice(1)), terminal.paint(OUTCOME_STYLES[outcome], outcome), ...numbers];
    return { cells, marks: taskCaveats(task).map((caveat) => terminal.paint('yellow', `(${caveat})`)), note: title };
  });
  return notedTable(HEADINGS, rows, NUMBER_COLUMNS, terminal);
}

function criticalPath({ criticalPath: steps }: Report): string {
  const outermost = steps.map(({ path }) => path.slice(1)).filter((name) => !name.includes('/'));
  return outermost.length > 1 ? `Critical path: ${outermost.join(' → ')}.` : '';
}
