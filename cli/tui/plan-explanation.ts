import type { PlanPreview } from '../../src/index.ts';
import { plural } from '../report-wording.ts';
import { columns } from './columns.ts';
import { oneLine } from './text.ts';

type Task = PlanPreview['tasks'][number];

const LONGEST_TITLE = 80;
const MOST_IDS = 12;

/** What a dry run prints. */
export function planExplanation(plan: PlanPreview): string[] {
  const { tasks, waves, criticalPath, sharedFiles, ignored } = plan;
  const rows = tasks.map((task) => [task.id, String(task.line), stateOf(task), oneLine(task.title, LONGEST_TITLE)]);
  const edges = tasks
    .filter(({ done }) => !done)
    .flatMap(({ id, edges: own }) => own.map(({ after, reason }) => `${id} after ${listOf(after)}: ${reason}`));
  return [
    `Dialect: ${plan.dialect}. ${countsOf(tasks)}.`,
    `Gate: ${plan.verify ? oneLine(plan.verify) : 'none'}`,
    '',
    ...columns([['TASK', 'LINE', 'STATE', 'TITLE'], ...rows], [1]),
    ...part('Edges', edges),
    ...part(
      'Set aside, and run only with --only',
      tasks.flatMap(({ id, done, reason }) => (reason && !done ? [`${id}: ${reason}`] : [])),
    ),
    ...part(
      'Waves',
      waves.map((wave, index) => `${index + 1}: ${wave.join(', ')}`),
    ),
    ...part(
      `Critical path (${criticalPath.length} of the tasks to run)`,
      waves.length > 0 ? [criticalPath.join(' → ')] : [],
    ),
    ...part(
      'These share a file, so they take turns',
      sharedFiles.map(({ file, tasks: ids }) => `${listOf(ids)}: ${file}`),
    ),
    ...part(
      'Ignored checkboxes',
      ignored.flatMap(({ line, text, reason, plain }) =>
        plain ? [] : `line ${line}: ${oneLine(text, 60)} (${reason})`,
      ),
    ),
    ...part(
      'Plain bullets, which are not run unless they get a box',
      ignored.flatMap(({ line, text, plain }) => (plain ? `line ${line}: ${oneLine(text, LONGEST_TITLE)}` : [])),
    ),
  ];
}

function part(heading: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', `${heading}:`, ...lines.map((line) => `  ${oneLine(line)}`)] : [];
}

export function stateOf({ done, selected, optional }: Task): 'done' | 'to run' | 'set aside' | 'left out' {
  if (done) return 'done';
  if (selected) return 'to run';
  return optional ? 'set aside' : 'left out';
}

function countsOf(tasks: Task[]): string {
  const counts = new Map([['to run', 0]]);
  for (const state of tasks.map(stateOf)) counts.set(state, (counts.get(state) ?? 0) + 1);
  const parts = [...counts].map(([state, number]) => `${number} ${state}`);
  return `${plural(tasks.length, 'task')}: ${parts.join(', ')}`;
}

function listOf(ids: string[]): string {
  const more = ids.length > MOST_IDS ? ` and ${ids.length - MOST_IDS} more` : '';
  return ids.slice(0, MOST_IDS).join(', ') + more;
}
