import { inListedOrder } from '../link-tasks.ts';
import { documentNames } from '../outline.ts';
import type { PlanSource, ReaderResult } from '../reader.ts';
import { listTasks, workBoxes } from './checklist.ts';

const PRD = /(?<![a-z])(?:prd|product requirements|ralphy?)(?![a-z])/i;

/** Reads a Ralph PRD (product requirements document): a description, then checkboxes that run in file order. */
export function readRalph(source: PlanSource): ReaderResult | undefined {
  return isPrd(source) ? inListedOrder('ralph', listTasks(workBoxes(source), source)) : undefined;
}

export function isPrd({ file, outline }: PlanSource): boolean {
  return documentNames(file, outline).some((name) => PRD.test(name));
}
