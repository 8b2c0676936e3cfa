import { toolFailure } from '../core/errors.ts';
import { bashInput, jobInput } from './host-tool-contract.ts';
import { patchTool } from './patch/apply-patch.ts';
import { patchInCommand } from './patch/in-shell.ts';
import { whatMayWrite } from './shell/read-only.ts';
import { defineTool, onHost, textOutput } from './tool.ts';

export const bashTool = defineTool({
  name: 'bash',
  description: 'Runs a command in a fresh bash in your folder, with no terminal. What you start ends when you finish.',
  input: bashInput.refine(
    ({ unconfined, shell }) => !unconfined || shell === undefined,
    '`unconfined` is for one command, so leave out `shell`',
  ),
  unlisted: ['unconfined', 'reason'],
  action: ({ command, host }) => onHost(host, command),
  command: ({ command, shell, host, unconfined }) => ({
    line: command,
    isInFolder: shell === undefined && host === undefined,
    isUnconfined: unconfined,
  }),
  writes: ({ command }) => whatMayWrite(command),
  isHarmless: ({ command }) => whatMayWrite(command) === undefined,
  standsFor({ command, shell, host }) {
    const patch = patchInCommand(command);
    if (patch && shell !== undefined) throw toolFailure('Nothing was run. Send a patch without `shell`.');
    return patch && patchTool.prepare({ ...patch, host });
  },
  run: (input, { limits, port, signal }) => textOutput(port.bash({ ...input, limits }, signal)),
});

export const jobTool = defineTool({
  name: 'job',
  description: 'Reads, writes to or stops a job or shell. `wait` waits for a job.',
  input: jobInput,
  scheduling: 'ordered',
  action: ({ action, id, input }) => (action === 'write' ? `write to ${id}: ${input}` : `${action} ${id}`),
  // Input that is written to a shell runs as a command.
  command: ({ action, input = '' }) =>
    action === 'write' ? { line: input, isInFolder: false, mayBeData: true } : undefined,
  writes: ({ action }) => (action === 'write' ? action : undefined),
  isHarmless: ({ action }) => action === 'read',
  unused: ({ action, input }) => (input && action !== 'write' ? ['input'] : []),
  run: (input, { port, signal }) => textOutput(port.job(input, signal)),
});
