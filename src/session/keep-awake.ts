/* Keeps the machine from sleeping while a run is under way. */
import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { startOf } from '../core/cuts.ts';
import type { Warn } from '../core/errors.ts';

/** How long to wait for the keep-awake program to fail, so that the warning comes before the run starts. A later failure warns too. */
const REFUSAL_MS = 200;
const MAX_REASON_CHARS = 200;

/** Each command ends when myco does, even by SIGKILL: `caffeinate` watches its pid, and `cat` reads a pipe from it. */
const COMMANDS: Partial<Record<NodeJS.Platform, [program: string, ...args: string[]]>> = {
  darwin: ['caffeinate', '-i', '-w', String(process.pid)],
  linux: ['systemd-inhibit', '--what=idle:sleep', '--who=myco', '--why=A plan is running', 'cat'],
};

/** The program that keeps this kind of machine awake, if myco knows one. */
export function keepAwakeProgram(): string | undefined {
  return COMMANDS[process.platform]?.[0];
}

/** Keeps the machine awake until the returned function is called or myco ends. Warns if it cannot. */
export async function keepAwake(env: NodeJS.ProcessEnv, warn: Warn): Promise<() => void> {
  let isOver = false;
  const giveUp = (why: string): void => {
    if (!isOver) warn(`This machine cannot be kept awake: ${why}. If it sleeps, the run waits until it wakes.`);
    isOver = true;
  };
  const [program, ...args] = COMMANDS[process.platform] ?? [];
  if (!program) {
    giveUp(`myco knows no way to do that on ${process.platform}`);
    return () => undefined;
  }

  // Detached, since the hang-up that myco ignores under `nohup` would otherwise end the program.
  const child = spawn(program, args, { env, cwd: '/', detached: true, stdio: ['pipe', 'ignore', 'pipe'] });
  let said = '';
  child.stderr?.setEncoding('utf8').on('data', (words: string) => (said = startOf(said + words, MAX_REASON_CHARS)));
  const ended = new Promise<string>((resolve) => {
    child.on('error', ({ code }: NodeJS.ErrnoException) =>
      resolve(code === 'ENOENT' ? `${program} is not installed` : `${program} could not start (${code})`),
    );
    child.on('close', () => resolve(`${program} has ended${said.trim() && ` (${said.trim()})`}`));
  });
  await Promise.race([ended.then(giveUp), sleep(REFUSAL_MS)]);
  return () => {
    isOver = true;
    child.stdin?.destroy();
    child.stderr?.destroy();
    if (child.pid !== undefined) child.kill();
    child.unref();
  };
}
