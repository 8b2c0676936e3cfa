import type { Reader } from '../reader.ts';
import { readChecklist } from './checklist.ts';
import { readCursor, readCursorList } from './cursor.ts';
import { readDocument } from './document.ts';
import { readExecPlan } from './execplan.ts';
import { readHeadings } from './headings.ts';
import { readKiro } from './kiro.ts';
import { readMycoByFields, readMycoByIds } from './myco.ts';
import { readOpenSpec } from './openspec.ts';
import { readPlanMode } from './plan-mode.ts';
import { readRalph } from './ralph.ts';
import { readSpecKit } from './spec-kit.ts';
import { readStories } from './stories.ts';
import { readSummary } from './summary.ts';
import { readSuperpowers } from './superpowers.ts';
import { readLooseTable, readTable } from './table.ts';
import { readTodo } from './todo.ts';

/** A plan often tells of the same work several times. The first reader to find tasks wins, and the rest is context. */
export const READERS: Reader[] = [
  readStories,
  readCursor,
  readExecPlan,
  readSummary,
  readMycoByIds,
  readTable,
  readSuperpowers,
  readSpecKit,
  readKiro,
  readOpenSpec,
  readCursorList,
  readRalph,
  readMycoByFields,
  readChecklist,
  readHeadings,
  readPlanMode,
  readLooseTable,
  readTodo,
  readDocument,
];
