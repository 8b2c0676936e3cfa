import * as z from 'zod';
import { text } from '../core/messages.ts';
import type { Exit } from '../hosts/protocol.ts';
import { whatMayWrite } from './shell/read-only.ts';
import { defineTool } from './tool.ts';

const LONGEST_TIMEOUT_SECONDS = 24 * 3600;

export const bash = defineTool({
  name: 'bash',
  description:
    'Runs a command in a fresh bash in your folder, and returns its output and exit code. There is no terminal and ' +
    'no input. Long output is cut in the middle and saved to a file. What you start with `&` runs until you finish.',
  input: z.object({
    command: z.string().min(1),
    timeout_seconds: z.number().positive().optional().describe('Raise it for a slow command.'),
  }),
  action: ({ command }) => command,
  command: ({ command }) => command,
  writes: ({ command }) => whatMayWrite(command),
  async run({ command, timeout_seconds }, { agent, place, limits, host, signal }) {
    const timeoutSeconds = Math.min(timeout_seconds ?? limits.timeoutSeconds, LONGEST_TIMEOUT_SECONDS);
    const launch = { ...limits, command, cwd: place.folder, env: place.env, owner: agent, timeoutSeconds };
    const { output, ...exit } = await host.shell(launch, signal);
    const trouble = troubleOf(exit, timeoutSeconds);
    const words = [output.trimEnd(), trouble].filter(Boolean).join('\n');
    return { content: text(words || '(no output)'), isError: trouble !== undefined };
  },
});

function troubleOf({ ending, exitCode }: Exit, timeoutSeconds: number): string | undefined {
  if (ending === 'timeout')
    return `[Timed out after ${timeoutSeconds} s, and was killed. timeout_seconds sets the limit.]`;
  if (ending === 'cancelled') return '[Interrupted, and killed before it finished.]';
  return exitCode === 0 ? undefined : `[Exit code ${exitCode}]`;
}
