/* Reaches GitHub through the user's own `gh`, which knows their sign-in, hosts and proxies. */
import { execFile } from 'node:child_process';
import { ConnectionError } from '../core/connection-error.ts';
import { MycoError } from '../core/errors.ts';
import { findProgram } from '../core/find-program.ts';
import type { ApiRequest, ApiResponse, ApiTransport } from './api.ts';

const TIMEOUT_MS = 120_000;
const EXIT_NOT_SIGNED_IN = 4;
const NEVER_SENT = /connection refused|no such host|error connecting to/;
/** Turns off what would colour or add to the output. */
const PLAIN_OUTPUT = {
  NO_COLOR: '1',
  CLICOLOR_FORCE: '0',
  GH_FORCE_TTY: '',
  GH_DEBUG: '0',
  GH_NO_UPDATE_NOTIFIER: '1',
};
/** Newer versions of `gh` print a coloured log only with this flag, which older ones do not know. */
const ESCAPES_FLAG = '--allow-escape-sequences';

export function ghTransport(site: string, userEnv: NodeJS.ProcessEnv): ApiTransport {
  const { host } = new URL(site);
  const env = { ...userEnv, ...PLAIN_OUTPUT, GH_HOST: host };
  const signInHint = `Run \`gh auth login --hostname ${host}\`, or set GH_TOKEN.`;

  async function send(request: ApiRequest, signal?: AbortSignal, flags: string[] = []): Promise<ApiResponse> {
    const { method, path, body, etag } = request;
    const args = ['api', path, '--include', '--method', method, ...flags];
    if (etag) args.push('--header', `If-None-Match: ${etag}`);
    if (body) args.push('--input', '-');
    const { exitCode, stdout, stderr } = await runGh(args, env, body ? JSON.stringify(body) : '', signal);
    signal?.throwIfAborted();
    if (method === 'GET' && flags.length === 0 && stderr.includes(ESCAPES_FLAG))
      return send(request, signal, [ESCAPES_FLAG]);
    if (exitCode === EXIT_NOT_SIGNED_IN)
      throw new MycoError('ForgeRefused', `gh is not signed in to ${host}.`, { hint: signInHint });
    const response = parseResponse(stdout);
    if (response) return response;
    throw new ConnectionError(stderr.trim() || 'gh gave no answer', { mayHaveArrived: !NEVER_SENT.test(stderr) });
  }
  return { site, signInHint, send };
}

function runGh(
  args: string[],
  env: NodeJS.ProcessEnv,
  stdin: string,
  signal?: AbortSignal,
): Promise<{ exitCode: unknown; stdout: string; stderr: string }> {
  const program = findProgram('gh', env.PATH);
  if (!program) {
    const hint = 'Install it from https://cli.github.com, and run `gh auth login`.';
    throw new MycoError('ForgeRefused', 'A pull request on GitHub needs `gh`, which is not installed.', { hint });
  }
  return new Promise((resolve) => {
    const options = { env, signal, timeout: TIMEOUT_MS, maxBuffer: 256 * 1024 * 1024 };
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ exitCode: error?.code, stdout, stderr }),
    );
    // If gh ends before it has read the body, its output says why.
    child.stdin?.on('error', () => undefined).end(stdin);
  });
}

/** Reads what `gh api --include` prints: a status line, headers, a blank line and the body. */
function parseResponse(output: string): ApiResponse | undefined {
  const status = /^HTTP\/\S+ (\d{3})/.exec(output)?.[1];
  const blank = /\r?\n\r?\n/.exec(output);
  if (!status || !blank) return undefined;
  const fields = output.slice(0, blank.index).matchAll(/^([\w-]+): ([ -~]*)/gm);
  const headers = new Headers([...fields].map(([, name = '', value = '']): [string, string] => [name, value]));
  return { status: Number(status), headers, text: output.slice(blank.index + blank[0].length) };
}
