import { execFile } from 'node:child_process';
import { fallBackTo, MycoError } from '../core/errors.ts';

const TIMEOUT_MS = 120_000;
const LONGEST_OUTPUT_BYTES = 256 * 1024 * 1024;

/** git for commands that only look. It needs no host, takes no lock and fetches nothing. */
export class ReadOnlyGit {
  constructor(
    private readonly folder: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  run(args: string[], stdin = ''): Promise<string> {
    const argv = ['--no-optional-locks', '--literal-pathspecs', '-c', 'core.quotePath=false', ...args];
    const env = { ...this.env, GIT_NO_LAZY_FETCH: '1' };
    const options = { cwd: this.folder, env, timeout: TIMEOUT_MS, maxBuffer: LONGEST_OUTPUT_BYTES };
    return new Promise((resolve, reject) => {
      const child = execFile('git', argv, options, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const details = { output: stderr || error.message, hint: 'Mend what git reports, then ask again.' };
        reject(new MycoError('GitFailed', `\`git ${args[0]}\` failed in ${this.folder}.`, details));
      });
      // If git exits before it has read all of this, its exit says why.
      child.stdin?.on('error', () => undefined).end(stdin);
    });
  }

  /** The output of a command, or undefined if it fails. */
  query(args: string[], stdin?: string): Promise<string | undefined> {
    return this.run(args, stdin).catch(fallBackTo(undefined));
  }
}
