import type { PlanPreview } from '../../src/index.ts';
import { plural, someOf } from '../../src/internal.ts';
import { columns } from './columns.ts';
import { oneLine } from './text.ts';

type Task = PlanPreview['tasks'][number];

const MAX_TITLE_CHARS = 80;
const MAX_IDS = 12;

/** What a dry run prints. */
export function planExplanation(plan: PlanPreview): string[] {
  const { tasks, waves, criticalPath, sharedFiles, ignored } = plan;
  const titleOf = ({ title }: Task): string => oneLine(title, MAX_TITLE_CHARS);
  const rows = tasks.map((task) => [task.id, String(task.line), previewState(task), titleOf(task)]);
  const edges = tasks
    .filter(({ done }) => !done)
    .flatMap(({ id, edges: own }) =>
      own.map(({ after, reason }) => `${id} after ${someOf(after, MAX_IDS)}: ${reason}`),
    );
  const setAside = tasks.flatMap(({ id, done, reason }) => (reason && !done ? [`${id}: ${reason}`] : []));
  const ownAgents = tasks.flatMap(({ id, done, agent }) => (agent && !done ? [`${id}: ${agent}`] : []));
  const waveLines = waves.map((wave, index) => `${index + 1}: ${wave.join(', ')}`);
  const pathLines = waves.length > 0 ? [criticalPath.join(' → ')] : [];
  const sharing = sharedFiles.map(({ file, tasks: ids }) => `${someOf(ids, MAX_IDS)}: ${file}`);
  const ignoredBoxes = ignored
    .filter(({ plain }) => !plain)
    .map(({ line, text, reason }) => `line ${line}: ${oneLine(text, 60)} (${reason})`);
  const plainBullets = ignored
    .filter(({ plain }) => plain)
    .map(({ line, text }) => `line ${line}: ${oneLine(text, MAX_TITLE_CHARS)}`);
  return [
    `Dialect: ${plan.dialect}. ${countsByState(tasks)}.`,
    `Gate: ${plan.verify ? oneLine(plan.verify) : 'none'}`,
    ...(plan.agent ? [`Agent: ${oneLine(plan.agent)}`] : []),
    '',
    ...columns([['TASK', 'LINE', 'STATE', 'TITLE'], ...rows], [1]),
    ...section('Tasks with an agent of their own', ownAgents),
    ...section('Edges', edges),
    ...section('Set aside, and run only with --only', setAside),
    ...section('Waves', waveLines),
    ...section(`Critical path (${criticalPath.length} of the tasks to run)`, pathLines),
    ...section('These share a file, so they take turns', sharing),
    ...section('Ignored checkboxes', ignoredBoxes),
    ...section('Plain bullets, which are not run unless they get a box', plainBullets),
  ];
}

function section(heading: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', `${heading}:`, ...lines.map((line) => `  ${oneLine(line)}`)] : [];
}

export function previewState({ done, selected, optional }: Task): 'done' | 'to run' | 'set aside' | 'left out' {
  if (done) return 'done';
  if (selected) return 'to run';
  return optional ? 'set aside' : 'left out';
}

function countsByState(tasks: Task[]): string {
  const counts = new Map([['to run', 0]]);
  for (const state of tasks.map(previewState)) counts.set(state, (counts.get(state) ?? 0) + 1);
  const parts = [...counts].map(([state, number]) => `${number} ${state}`);
  return `${plural(tasks.length, 'task')}: ${parts.join(', ')}`;
}
