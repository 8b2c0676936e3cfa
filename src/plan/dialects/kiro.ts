import * as z from 'zod';
import { parseJson } from '../../core/json.ts';
import { paragraphs } from '../../core/text.ts';
import { labelledBoxes, labelledTasks } from '../labelled-boxes.ts';
import { addLink, groupAdjacent, linkStages } from '../link-tasks.ts';
import type { ParsedTask, PlanSource, ReaderResult } from '../reader.ts';
import { TaskIndex } from '../references.ts';
import { isPrd } from './ralph.ts';

const wavesSchema = z.object({
  waves: z.array(z.object({ tasks: z.array(z.union([z.string(), z.number().transform(String)])) })).min(1),
});
const NO_ONE_TO_ASK = 'No one can be asked. Decide for yourself, and put any question in your report.';

interface Waves {
  line: number;
  waves: string[][];
}

/** Reads a Kiro task list: `1.` boxes with `1.1` boxes under them. Tasks run in order, unless it has JSON `waves`. */
export function readKiro(source: PlanSource): ReaderResult | undefined {
  const boxes = labelledBoxes(source);
  const hasWaves = source.outline.lines.some((line) => line.includes('"waves"'));
  if (!boxes.some(({ label }) => /^\d+$/.test(label) || (hasWaves && /^\d/.test(label)))) return undefined;
  const { tasks, groups, parallel } = labelledTasks(boxes, source);
  for (const task of tasks)
    if (/ask the user/i.test(task.body + task.title)) task.body = paragraphs(task.body, NO_ONE_TO_ASK);

  const waves = readWaves(source);
  const parentOf = ({ id = '' }: ParsedTask): string => id.replace(/\.?\w+$/, '');
  if (waves) linkWaves(tasks, waves, source);
  else linkStages(groupAdjacent(tasks, (a, b) => parallel.has(a) && parallel.has(b) && parentOf(a) === parentOf(b)));
  return { dialect: isPrd(source) ? 'ralph' : 'kiro', tasks, groups, statesOrder: waves !== undefined };
}

function readWaves({ outline, diagnostics }: PlanSource): Waves | undefined {
  for (const { start, end } of outline.fences) {
    const text = outline.lines.slice(start + 1, end - 1).join('\n');
    if (!text.includes('"waves"')) continue;
    const data = parseJson(text, wavesSchema);
    if (data) return { line: start + 1, waves: data.waves.map(({ tasks }) => tasks) };
    diagnostics.warn(start + 1, 'these waves cannot be read, so the tasks run from top to bottom.');
  }
  return undefined;
}

function linkWaves(tasks: ParsedTask[], { line, waves }: Waves, { diagnostics }: PlanSource): void {
  const taskIndex = new TaskIndex(tasks, diagnostics);
  const inWaves = new Set<ParsedTask>();
  let previous: ParsedTask[] = [];
  for (const ids of waves) {
    for (const id of ids)
      if (taskIndex.named(id).length === 0) diagnostics.warn(line, `a wave names "${id}", which is not a task.`);
    const wave = [...new Set(ids.flatMap((id) => taskIndex.named(id)))].filter((task) => !inWaves.has(task));
    for (const task of wave) inWaves.add(task);
    addLink(wave, { to: previous, reason: `the waves on line ${line}`, origin: 'schedule' });
    if (wave.length > 0) previous = wave;
  }

  // The waves may omit setup tasks at the top of the file, so every task in a wave waits for the last setup task.
  const firstInWave = tasks.findIndex((task) => inWaves.has(task));
  const opening = tasks.slice(0, Math.max(0, firstInWave));
  addLink([...inWaves], { to: opening.slice(-1), reason: 'above all the waves', origin: 'layout' });

  // A task in no wave, usually a checkpoint, waits for the previous task in no wave and for every task between them.
  let since = 0;
  for (const [index, task] of tasks.entries()) {
    if (inWaves.has(task)) continue;
    addLink([task], { to: tasks.slice(since, index), reason: 'in no wave, so after all above it', origin: 'layout' });
    since = index;
    if (!task.done && !/checkpoint/i.test(task.title)) diagnostics.warn(task.start + 1, `"${task.id}" is in no wave.`);
  }
}
