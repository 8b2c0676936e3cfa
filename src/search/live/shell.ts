import { execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { fallBackTo, isNotBug, MycoError } from '../../core/errors.ts';

export const SEARCH_SECONDS = 60;
/** Under what a host will carry in one answer. */
export const MOST_BYTES = 20 * 1024 * 1024;

export interface Script {
  /** Always a constant. Whatever came from a user or a model is in `args`, and so stays text. */
  script: string;
  args: string[];
  cwd: string;
  stdin?: string;
}

/** Runs `sh` where the searcher is, and with no more rights than it has. */
export type Shell = (script: Script) => Promise<{ stdout: string; stderr: string }>;

export function argvOf({ script, args }: Script): [string, ...string[]] {
  return ['sh', '-c', script, 'sh', ...args];
}

export function tookTooLong(): MycoError {
  return new MycoError('ToolExecutionFailed', `The search took over ${SEARCH_SECONDS} s.`, {
    hint: 'Narrow the path, or add to `search.ignore`.',
  });
}

/** With myco's own ripgrep first. A sandbox shows the folders of `PATH`, wherever myco is installed. */
export async function pathWithRipgrep({ PATH = '/usr/bin:/bin' }: NodeJS.ProcessEnv): Promise<string> {
  // The package has no binary for some platforms, which then search as a remote host does.
  const ripgrep = await import('@vscode/ripgrep').catch(fallBackTo(undefined, isNotBug));
  return ripgrep ? `${dirname(ripgrep.rgPath)}:${PATH}` : PATH;
}

/** On this machine, with the user's rights. */
export function localShell(env: NodeJS.ProcessEnv): Shell {
  return async (script) => {
    const [program, ...args] = argvOf(script);
    const limits = { timeout: SEARCH_SECONDS * 1000, maxBuffer: 2 * MOST_BYTES };
    const options = { ...limits, cwd: script.cwd, env: { ...env, PATH: await pathWithRipgrep(env) } };
    return new Promise((resolve, reject) => {
      const child = execFile(program, args, options, (error, stdout, stderr) => {
        if (!error || typeof error.code === 'number') resolve({ stdout, stderr });
        else reject(error.killed ? tookTooLong() : new MycoError('ToolExecutionFailed', error.message));
      });
      child.stdin?.on('error', () => undefined).end(script.stdin);
    });
  };
}
