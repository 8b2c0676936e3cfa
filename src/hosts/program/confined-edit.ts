import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { asCallError, errorInfoSchema, MycoError } from '../../core/errors.ts';
import { editAnswerSchema, editRequestSchema, type Confinement, type HostApi } from '../protocol.ts';
import { exec } from './commands.ts';
import { edit } from './editor.ts';
import type { Processes } from './processes.ts';

/*
 * A confined agent's edit is made by a second copy of the host program, inside the agent's sandbox. Checking paths out here
 * instead would be a second set of rules, and one that a link could be swapped under.
 */

const TIMEOUT_SECONDS = 120;

const verdictSchema = z.union([editAnswerSchema, errorInfoSchema]);

/** The last change that was asked for of each file. The next waits for it, or both could pass the check of their stamps. */
const changes = new Map<string, Promise<unknown>>();

export async function editConfined(
  processes: Processes,
  program: string,
  request: Parameters<HostApi['edit']>[0],
  confinement: Confinement,
): ReturnType<HostApi['edit']> {
  const { path } = request;
  const launch: Parameters<HostApi['exec']>[0] = {
    argv: [process.execPath, program, 'edit'],
    cwd: '/',
    env: { NODE_OPTIONS: '' },
    stdin: JSON.stringify(request),
    timeoutSeconds: TIMEOUT_SECONDS,
    confinement: { ...confinement, visible: [...confinement.visible, program] },
  };
  const turn = Promise.allSettled([changes.get(path)]).then(() => exec(processes, launch));
  if (request.edit.command !== 'view') changes.set(path, turn);
  const { exitCode, stdout, stderr } = await turn.finally(() => changes.get(path) === turn && changes.delete(path));
  if (exitCode !== 0) throw new MycoError('ToolExecutionFailed', `The edit failed in its sandbox: ${stderr.trim()}`);
  const verdict = verdictSchema.parse(JSON.parse(stdout));
  if ('code' in verdict) throw MycoError.fromJSON(verdict);
  return verdict;
}

/** The part that runs inside. */
export async function editOnce(): Promise<void> {
  const request = editRequestSchema.parse(JSON.parse(await text(process.stdin)));
  try {
    process.stdout.write(JSON.stringify(edit(request)));
  } catch (error) {
    process.stdout.write(JSON.stringify(asCallError(error)));
  }
}
