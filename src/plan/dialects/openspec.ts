import { labelledBoxes, labelledTasks } from '../labelled-boxes.ts';
import { linkStages, stagesOf } from '../link-tasks.ts';
import type { PlanSource, ReaderResult } from '../reader.ts';
import { isPrd } from './ralph.ts';

/** Reads OpenSpec's flat `1.1` boxes under numbered headings, which run in order, and any other boxes with ids. */
export function readOpenSpec(source: PlanSource): ReaderResult | undefined {
  const boxes = labelledBoxes(source);
  if (boxes.length === 0) return undefined;
  const { tasks, groups, parallel } = labelledTasks(boxes, source);
  linkStages(stagesOf(tasks, parallel));
  const isOpenSpec = /openspec/i.test(source.file) || boxes.some(({ label }) => /\d\.\d/.test(label));
  return { dialect: isPrd(source) ? 'ralph' : isOpenSpec ? 'openspec' : 'checklist', tasks, groups };
}
