import type { DialectReader } from '../reader.ts';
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
import { readSummaryList } from './summary.ts';
import { readSuperpowers } from './superpowers.ts';
import { readLooseTable, readTable } from './table.ts';
import { readTodo } from './todo.ts';

/** Readers are tried in this order, and the first to find tasks wins: plans often describe their work twice. */
export const READERS: DialectReader[] = [
  readStories,
  readCursor,
  readExecPlan,
  readSummaryList,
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
