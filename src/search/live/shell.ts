import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { fallBackTo, isNotBug, MycoError } from '../../core/errors.ts';
import { WakingTimer } from '../../core/waking-timer.ts';

export const SEARCH_SECONDS = 60;
/** The limit on a script's output, chosen to fit in one reply of the host protocol. */
export const MAX_OUTPUT_BYTES = 20 * 1024 * 1024;

export interface ShellScript {
  /** The script's text, always a constant. Input from a user or a model goes in `args`, so that the shell never runs it as code. */
  script: string;
  args: string[];
  cwd: string;
  stdin?: string;
}

/** Runs a script with `sh` on the searcher's host, and inside its sandbox if it has one. */
export type Shell = (script: ShellScript) => Promise<{ stdout: string; stderr: string }>;

export function scriptArgv({ script, args }: ShellScript): [string, ...string[]] {
  return ['sh', '-c', script, 'sh', ...args];
}

export function tookTooLong(): MycoError {
  return new MycoError('ToolExecutionFailed', `The search took over ${SEARCH_SECONDS} s.`, {
    hint: 'Narrow the path, or add to `search.ignore`.',
  });
}

/** `PATH` with myco's bundled ripgrep first. A sandbox exposes the folders on `PATH`, so ripgrep runs there too. */
export async function pathWithRipgrep({ PATH = '/usr/bin:/bin' }: NodeJS.ProcessEnv): Promise<string> {
  // @vscode/ripgrep has no binary for some platforms. There, search uses an installed `rg`, or else grep.
  const ripgrep = await import('@vscode/ripgrep').catch(fallBackTo(undefined, isNotBug));
  return ripgrep ? `${dirname(ripgrep.rgPath)}:${PATH}` : PATH;
}

/** A shell on the local host, with the user's rights and no sandbox. */
export function localShell(env: NodeJS.ProcessEnv): Shell {
  return async (script) => {
    const [program, ...args] = scriptArgv(script);
    const options = {
      maxBuffer: 2 * MAX_OUTPUT_BYTES,
      cwd: script.cwd,
      env: { ...env, PATH: await pathWithRipgrep(env) },
    };
    return new Promise((resolve, reject) => {
      const child = execFile(program, args, options, (error, stdout, stderr) => {
        timer.clear();
        if (!error || typeof error.code === 'number') resolve({ stdout, stderr });
        else reject(error.killed ? tookTooLong() : new MycoError('ToolExecutionFailed', error.message));
      });
      const timer = new WakingTimer(SEARCH_SECONDS * 1000, () => child.kill());
      child.stdin?.on('error', () => undefined).end(script.stdin);
    });
  };
}
