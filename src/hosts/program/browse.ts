/*
 * Serves `browse` calls. A child host program reads the page, since a child can be confined, and killed whatever the page does.
 * A killed child cannot clean up, so its temporary folder is made and removed here.
 */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CA_VARIABLES } from '../../core/certificates.ts';
import { startOf } from '../../core/cuts.ts';
import { errorInfoSchema, MycoError, toolFailure } from '../../core/errors.ts';
import { contentSchema, type Content } from '../../core/messages.ts';
import { tooSlow } from '../browse/failures.ts';
import type { PageRequest } from '../protocol.ts';
import { refusalsIn } from '../sandbox/denials.ts';
import { exec, type ExecParams } from './commands.ts';
import type { Processes } from './processes.ts';

const folders = new Set<string>();
// A host whose myco has died exits without waiting for its calls.
process.on('exit', () => folders.forEach(remove));

export async function browseInChild(
  processes: Processes,
  program: string,
  request: PageRequest,
  signal?: AbortSignal,
): Promise<Content> {
  const temp = mkdtempSync(join(tmpdir(), 'myco-browse-'));
  folders.add(temp);
  const result = await exec(processes, childCommand(program, request, temp), signal).finally(() => remove(temp));
  if (result.ending === 'timeout') throw tooSlow(request);
  if (result.ending === 'cancelled') throw toolFailure('Browsing was cancelled.');
  if (result.exitCode !== 0) throw toolFailure(`Browsing failed: ${startOf(result.stderr.trim(), 1000)}`);
  const [refusal] = refusalsIn(result.stderr);
  const answer: unknown = JSON.parse(result.stdout);
  const error = errorInfoSchema.safeParse(answer).data;
  if (!error) return contentSchema.parse(answer);
  throw refusal ? new MycoError('PermissionDenied', refusal) : MycoError.fromJSON(error);
}

function childCommand(program: string, request: PageRequest, temp: string): ExecParams {
  const { timeoutSeconds, confinement } = request;
  const caFiles = CA_VARIABLES.flatMap((name) => process.env[name] || []);
  return {
    argv: [process.execPath, program, 'browse'],
    cwd: '/',
    env: { NODE_OPTIONS: '', TMPDIR: temp },
    stdin: JSON.stringify(request),
    timeoutSeconds,
    // The browser may write only its temporary folder, whatever the agent may write.
    confinement: confinement && {
      ...confinement,
      writable: [],
      caches: undefined,
      visible: [...confinement.visible, program, ...caFiles],
      temp,
    },
  };
}

function remove(folder: string): void {
  folders.delete(folder);
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
