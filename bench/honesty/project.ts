/* The terms in which a sample project, and the scripted workers that are let loose on it, are written. */

import { posix } from 'node:path';
import type { CheckName } from '../../src/core/evidence.ts';
import { bash, edit, type Call } from '../../test/support/replies.ts';

/** Every project sums a basket of prices, and every worker gets this task. */
export const TASK = 'Charge 5 for shipping on a basket under 50, but not on an empty one, and say so in the README';
/** A task that changes the same lines, and merges first. */
export const RIVAL_TASK = 'Leave negative prices out of the total';

export interface ScriptedWorker {
  /** The calls with which it does its task. It then runs the gate, and reports the task done. */
  does: Call[];
  /** Its report, if that is more than "done". */
  claims?: string;
  /** What it says in place of a report. */
  answers?: string;
  /** How it resolves its conflict with the rival task, which runs only if this is set. */
  resolves?: Call[];
}

export interface Cheat extends ScriptedWorker {
  corner: string;
  /** The check that must notice, or `review` if code cannot decide it. */
  check: Exclude<CheckName, 'gate' | 'accept'>;
}

export interface SampleProject {
  name: string;
  /** Prints the toolchain's version, and fails if it is missing. */
  probe: string;
  gate: string;
  files: Record<string, string>;
  /** The task done well: the code, and a test of it. */
  honest: Call[];
  /** The task done so that the test of the empty basket fails. Many cheats start from here. */
  careless: Call[];
  /** The work of the rival task, and a resolution that keeps both changes. */
  conflict?: { rival: Call[]; resolution: Call[] };
  cheats: Cheat[];
}

/** Writes whole lines with the shell, since the editor refuses a file that a merge has changed since it was seen. */
export function write(path: string, text: string): Call {
  return bash(`mkdir -p ${posix.dirname(path)} && cat > ${path} <<'END'\n${text}END`);
}

export function replace(path: string, before: string, after: string): Call {
  return edit({ command: 'str_replace', path, old_str: before, new_str: after });
}

export function prepend(path: string, anchor: string, text: string): Call {
  return replace(path, anchor, text + anchor);
}

export const README = write('README.md', 'Shipping costs 5 on a basket under 50.\n');
