import type { Reading, Source } from '../reader.ts';
import { namesOf } from '../outline.ts';
import { linkInOrder } from '../stages.ts';
import { listTasks, workBoxes } from './checklist.ts';

const PRD = /(?<![a-z])(?:prd|product requirements|ralphy?)(?![a-z])/i;

/** A product description, and then checkboxes, which run in file order. */
export function readRalph(source: Source): Reading | undefined {
  const boxes = isPrd(source) ? workBoxes(source) : [];
  if (boxes.length === 0) return undefined;
  const drafts = listTasks(boxes, source);
  linkInOrder(drafts);
  return { dialect: 'ralph', drafts };
}

export function isPrd({ file, outline }: Source): boolean {
  return namesOf(file, outline).some((name) => PRD.test(name));
}
