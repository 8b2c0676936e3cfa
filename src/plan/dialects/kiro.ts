import * as z from 'zod';
import { paragraphs } from '../../core/text.ts';
import type { ParsedTask, Reading, Source } from '../reader.ts';
import { labelledBoxes, labelledTasks } from '../labelled-boxes.ts';
import { TaskIndex } from '../references.ts';
import { addLink, linkStages, runsOf } from '../stages.ts';
import { isPrd } from './ralph.ts';

const wavesSchema = z.object({
  waves: z.array(z.object({ tasks: z.array(z.union([z.string(), z.number().transform(String)])) })).min(1),
});
const NO_ONE_TO_ASK = 'No one can be asked. Decide for yourself, and put any question in your report.';

interface Waves {
  line: number;
  waves: string[][];
}

/** `1.` boxes with `1.1` boxes under them, in order unless a graph of waves closes the file. */
export function readKiro(source: Source): Reading | undefined {
  const boxes = labelledBoxes(source.outline);
  const hasWaves = source.outline.lines.some((line) => line.includes('"waves"'));
  if (!boxes.some(({ label }) => /^\d+$/.test(label) || (hasWaves && /^\d/.test(label)))) return undefined;
  const { drafts, groups, parallel } = labelledTasks(boxes, source);
  for (const draft of drafts)
    if (/ask the user/i.test(draft.body + draft.title)) draft.body = paragraphs(draft.body, NO_ONE_TO_ASK);

  const waves = readWaves(source);
  const parentOf = ({ id = '' }: ParsedTask): string => id.replace(/\.?\w+$/, '');
  if (waves) linkWaves(drafts, waves, source);
  else linkStages(runsOf(drafts, (a, b) => parallel.has(a) && parallel.has(b) && parentOf(a) === parentOf(b)));
  return { dialect: isPrd(source) ? 'ralph' : 'kiro', drafts, groups, statesOrder: waves !== undefined };
}

function readWaves({ outline, diagnostics }: Source): Waves | undefined {
  for (const { start, end } of outline.fences) {
    const text = outline.lines.slice(start + 1, end - 1).join('\n');
    if (!text.includes('"waves"')) continue;
    const { data } = wavesSchema.safeParse(jsonIn(text));
    if (data) return { line: start + 1, waves: data.waves.map(({ tasks }) => tasks) };
    diagnostics.warn(start + 1, 'these waves cannot be read, so the tasks run from top to bottom.');
  }
  return undefined;
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

function linkWaves(drafts: ParsedTask[], { line, waves }: Waves, { diagnostics }: Source): void {
  const directory = new TaskIndex(drafts, diagnostics);
  const placed = new Set<ParsedTask>();
  let previous: ParsedTask[] = [];
  for (const ids of waves) {
    for (const id of ids)
      if (directory.named(id).length === 0) diagnostics.warn(line, `a wave names "${id}", which is not a task.`);
    const wave = [...new Set(ids.flatMap((id) => directory.named(id)))].filter((draft) => !placed.has(draft));
    for (const draft of wave) placed.add(draft);
    addLink(wave, { to: previous, reason: `the waves on line ${line}`, source: 'schedule' });
    if (wave.length > 0) previous = wave;
  }

  // The waves may leave out the set-up that the file opens with.
  const opening = drafts.slice(
    0,
    Math.max(
      0,
      drafts.findIndex((draft) => placed.has(draft)),
    ),
  );
  addLink([...placed], { to: opening.slice(-1), reason: 'above all the waves', source: 'layout' });

  // Checkpoints are left out of the waves. The last one stands for all that is above it.
  let since = 0;
  for (const [index, draft] of drafts.entries()) {
    if (placed.has(draft)) continue;
    addLink([draft], { to: drafts.slice(since, index), reason: 'in no wave, so after all above it', source: 'layout' });
    since = index;
    if (!draft.done && !/checkpoint/i.test(draft.title))
      diagnostics.warn(draft.start + 1, `"${draft.id}" is in no wave.`);
  }
}
