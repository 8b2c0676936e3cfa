import { execFile } from 'node:child_process';
import { client, serve } from '../core/rpc.ts';
import { WakingTimer } from '../core/waking-timer.ts';
import { hostContract, type HostApi } from '../hosts/protocol.ts';
import { Git } from './git.ts';

const TIMEOUT_MS = 120_000;
const LONGEST_OUTPUT_BYTES = 256 * 1024 * 1024;

/**
 * git for reading the user's repository where no host may be running, and starting one would cost more than the reading. Its `api`
 * serves only `exec`, from this process. It takes pathspecs literally, prints paths unquoted, and fetches no missing object.
 */
export function gitWithoutHost(folder: string, userEnv: NodeJS.ProcessEnv): Git {
  const exec: HostApi['exec'] = ({ argv: [program, ...args], cwd, env, stdin }) =>
    new Promise((resolve) => {
      const options = { cwd, env: { ...userEnv, ...env }, maxBuffer: LONGEST_OUTPUT_BYTES };
      const child = execFile(program, args, options, (error, stdout, stderr) => {
        timer.clear();
        const complaint = stderr || (error?.message ?? '');
        resolve({ ending: 'exited', exitCode: error ? 1 : 0, seconds: 0, stdout, stderr: complaint });
      });
      const timer = new WakingTimer(TIMEOUT_MS, () => child.kill());
      // If git exits before it has read all of its input, its exit says why.
      child.stdin?.on('error', () => undefined).end(stdin);
    });
  return new Git(client(hostContract, serve({ exec: hostContract.exec }, { exec })), folder, {
    GIT_LITERAL_PATHSPECS: '1',
    GIT_NO_LAZY_FETCH: '1',
    GIT_CONFIG_PARAMETERS: `${userEnv.GIT_CONFIG_PARAMETERS ?? ''} 'core.quotePath=false'`.trim(),
  });
}
