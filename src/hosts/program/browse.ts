import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { CA_VARIABLES } from '../../core/certificates.ts';
import { errorInfoSchema, MycoError } from '../../core/errors.ts';
import { contentSchema, type Content } from '../../core/messages.ts';
import { tooSlow } from '../browse/failures.ts';
import type { HostApi, PageRequest } from '../protocol.ts';
import { exec } from './commands.ts';
import type { Processes } from './processes.ts';

/*
 * A page is read by a second copy of the host program, which can be confined, and killed whatever the page does to it. So its
 * temporary folder is made and removed out here.
 */

const folders = new Set<string>();
// A host whose myco has died exits without waiting for its calls.
process.on('exit', () => folders.forEach(remove));

export async function browse(
  processes: Processes,
  program: string,
  visit: PageRequest,
  signal?: AbortSignal,
): Promise<Content> {
  const temp = mkdtempSync(join(tmpdir(), 'myco-browse-'));
  folders.add(temp);
  const result = await exec(processes, launchOf(program, visit, temp), signal).finally(() => remove(temp));
  if (result.ending === 'timeout') throw tooSlow(visit);
  if (result.ending === 'cancelled') throw new MycoError('ToolExecutionFailed', 'Browsing was cancelled.');
  if (result.exitCode !== 0)
    throw new MycoError('ToolExecutionFailed', `Browsing failed: ${result.stderr.trim().slice(0, 1000)}`);
  const verdict = z.union([contentSchema, errorInfoSchema]).parse(JSON.parse(result.stdout));
  if ('code' in verdict) throw MycoError.fromJSON(verdict);
  return verdict;
}

function launchOf(program: string, visit: PageRequest, temp: string): Parameters<HostApi['exec']>[0] {
  const { timeoutSeconds, confinement } = visit;
  const authorities = CA_VARIABLES.flatMap((name) => process.env[name] || []);
  return {
    argv: [process.execPath, program, 'browse'],
    cwd: '/',
    env: { NODE_OPTIONS: '', TMPDIR: temp },
    stdin: JSON.stringify(visit),
    timeoutSeconds,
    // A browser has no business with what the agent may write.
    confinement: confinement && {
      ...confinement,
      writable: [],
      caches: undefined,
      visible: [...confinement.visible, program, ...authorities],
      temp,
    },
  };
}

function remove(folder: string): void {
  folders.delete(folder);
  rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
}
