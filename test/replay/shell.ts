import { spawn } from 'node:child_process';
import { once } from 'node:events';

const TAIL_CHARACTERS = 3000;

interface Launch {
  cwd: string;
  env: NodeJS.ProcessEnv;
  timeoutMs?: number;
}

/** Runs a script in bash, and then ends all that it has started. `code` is null if it ran out of time. */
export async function runShell(script: string, args: string[], { cwd, env, timeoutMs }: Launch) {
  const child = spawn('bash', ['-c', script, 'bash', ...args], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let tail = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text: string) => (tail = (tail + text).slice(-TAIL_CHARACTERS)));
  await once(child, 'spawn');

  const end = () => endGroup(child.pid!);
  // In a group of its own, the script gets no Ctrl-C from the terminal.
  const interrupt = (signal: NodeJS.Signals) => (end(), process.kill(process.pid, signal));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  const timer = timeoutMs === undefined ? undefined : setTimeout(end, timeoutMs);
  const [code] = (await once(child.once('exit', end), 'close')) as [number | null];
  clearTimeout(timer);
  process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  return { code, tail: tail.trimEnd() };
}

function endGroup(leader: number): void {
  try {
    process.kill(-leader, 'SIGKILL');
  } catch (error) {
    // The group is gone, or on macOS has only zombies left.
    if (!['ESRCH', 'EPERM'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}
