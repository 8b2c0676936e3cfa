import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { McpSettings } from '../config/schema.ts';
import { authorizedFetch } from './oauth/authorized-fetch.ts';
import { SignInStore } from './oauth/store.ts';
import { expandTable, expandVariables, hasOwnAuthorization, type ServerEnvironment } from './server-environment.ts';

/** A shell script that runs a program and kills its process group when descriptor 3 closes, as it does however myco dies. */
const KILL_WITH_PARENT = `(trap '' TERM; read _ <&3; kill 0; sleep 1; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`;

export function transportFor(
  name: string,
  settings: McpSettings,
  environment: ServerEnvironment,
  onStderr: (words: string) => void,
): Transport {
  const { cwd, env } = environment;
  const expand = (value: string): string => expandVariables(value, env);

  if (settings.url) {
    const url = new URL(expand(settings.url));
    return new StreamableHTTPClientTransport(url, {
      requestInit: { headers: expandTable(settings.headers, env) },
      fetch: hasOwnAuthorization(settings)
        ? fetchWithoutRedirects
        : authorizedFetch(name, new SignInStore(url, environment), fetchWithoutRedirects),
    });
  }
  const argv = [settings.command ?? '', ...settings.args].map(expand);
  const child = spawn('sh', ['-c', KILL_WITH_PARENT, 'sh', ...argv], {
    cwd,
    env: { ...env, ...expandTable(settings.env, env) },
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  child.stderr.setEncoding('utf8').on('data', onStderr);
  return new ChildTransport(child);
}

/** Refuses redirects, which would take the headers to a host that the user did not name. */
async function fetchWithoutRedirects(url: string | URL, init?: RequestInit): Promise<Response> {
  return (await import('../core/web-fetch.ts')).webFetch(url, { ...init, redirect: 'error' });
}

/**
 * A transport over a child's stdio. It extends the SDK's server transport, since the client transport would leave the
 * child's own children running.
 */
class ChildTransport extends StdioServerTransport {
  #isClosed = false;

  constructor(private readonly child: ChildProcessWithoutNullStreams) {
    super(child.stdout, child.stdin);
    child.stdin.on('error', () => undefined);
    child.on('exit', () => child.stdio[3]?.destroy());
    for (const event of ['close', 'error']) child.on(event, () => void this.close());
  }

  override async close(): Promise<void> {
    if (this.#isClosed) return;
    this.#isClosed = true;
    for (const stream of this.child.stdio) stream?.destroy();
    await super.close();
  }
}
