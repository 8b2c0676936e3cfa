import { bashInput, jobInput } from './host-tool-contract.ts';
import { whatMayWrite } from './shell/read-only.ts';
import { defineTool, onHost, textOutput } from './tool.ts';

export const bashTool = defineTool({
  name: 'bash',
  description:
    'Runs a command in a fresh bash in your folder, and returns its output and exit code. There is no terminal. Long ' +
    'output is cut in the middle and saved to a file. Shells, jobs and what you start with `&` end when you finish.',
  input: bashInput,
  action: ({ command, host }) => onHost(host, command),
  command: ({ command, shell, host }) => ({ line: command, isInFolder: shell === undefined && host === undefined }),
  writes: ({ command }) => whatMayWrite(command),
  run: (input, { limits, port, signal }) => textOutput(port.bash({ ...input, limits }, signal)),
});

export const jobTool = defineTool({
  name: 'job',
  description: 'Reads the new output of a job or a shell, writes to its input, or stops it. `wait` waits for a job.',
  input: jobInput,
  scheduling: 'ordered',
  action: ({ action, id, input }) => (action === 'write' ? `write to ${id}: ${input}` : `${action} ${id}`),
  // Input that is written to a shell runs as a command.
  command: ({ action, input = '' }) =>
    action === 'write' ? { line: input, isInFolder: false, mayBeData: true } : undefined,
  writes: ({ action }) => (action === 'write' ? action : undefined),
  run: (input, { port, signal }) => textOutput(port.job(input, signal)),
});
