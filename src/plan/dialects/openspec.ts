import type { Reading, Source } from '../reader.ts';
import { labelledBoxes, labelledTasks } from '../labelled-boxes.ts';
import { linkStages, stagesOf } from '../stages.ts';
import { isPrd } from './ralph.ts';

/** Flat `1.1` boxes under numbered headings, in order. Any other boxes with ids are read in the same way. */
export function readOpenSpec(source: Source): Reading | undefined {
  const boxes = labelledBoxes(source.outline);
  if (boxes.length === 0) return undefined;
  const { drafts, groups, parallel } = labelledTasks(boxes, source);
  linkStages(stagesOf(drafts, parallel));
  const isOpenSpec = /openspec/i.test(source.file) || boxes.some(({ label }) => /\d\.\d/.test(label));
  return { dialect: isPrd(source) ? 'ralph' : isOpenSpec ? 'openspec' : 'checklist', drafts, groups };
}
