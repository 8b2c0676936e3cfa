/*
 * A confined agent's edit is made by a child host program, inside the agent's sandbox. Checking paths outside the sandbox would
 * need a second set of rules, and a link could be swapped in after the check.
 */
import { text } from 'node:stream/consumers';
import { asCallError, toolFailure } from '../../core/errors.ts';
import { editAnswerSchema, editRequestSchema, pathsOfPatch, type Confinement, type HostApi } from '../protocol.ts';
import { exec, parseChildAnswer, type ExecParams } from './commands.ts';
import { edit } from './editor.ts';
import type { Processes } from './processes.ts';

const TIMEOUT_SECONDS = 120;

/** The latest edit of each file. The next edit waits for it, or both could pass the stamp check and overwrite each other. */
const changes = new Map<string, Promise<unknown>>();

export async function editConfined(
  processes: Processes,
  program: string,
  request: Parameters<HostApi['edit']>[0],
  confinement: Confinement,
): ReturnType<HostApi['edit']> {
  const paths = request.edit.command === 'patch' ? request.edit.files.flatMap(pathsOfPatch) : [request.path];
  const launch: ExecParams = {
    argv: [process.execPath, program, 'edit'],
    cwd: '/',
    env: { NODE_OPTIONS: '' },
    stdin: JSON.stringify(request),
    timeoutSeconds: TIMEOUT_SECONDS,
    confinement: { ...confinement, allowedHosts: undefined, visible: [...confinement.visible, program] },
  };
  const turn = Promise.allSettled(paths.flatMap((path) => changes.get(path) ?? [])).then(() => exec(processes, launch));
  if (request.edit.command !== 'view') for (const path of paths) changes.set(path, turn);
  const { exitCode, stdout, stderr } = await turn.finally(() => {
    for (const path of paths) if (changes.get(path) === turn) changes.delete(path);
  });
  if (exitCode !== 0) throw toolFailure(`The edit failed in its sandbox: ${stderr.trim()}`);
  return parseChildAnswer(stdout, editAnswerSchema);
}

/** The `edit` mode of the host program, which runs inside the sandbox: reads one request on stdin, and prints the answer. */
export async function runEditMode(): Promise<void> {
  const request = editRequestSchema.parse(JSON.parse(await text(process.stdin)));
  try {
    process.stdout.write(JSON.stringify(edit(request)));
  } catch (error) {
    process.stdout.write(JSON.stringify(asCallError(error)));
  }
}
