import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { McpSettings } from '../config/schema.ts';

const VARIABLE = /\$\{(\w+)(?::-([^}]*))?\}/g;

/** A shell script that runs a program and kills its process group when descriptor 3 closes, as it does however myco dies. */
const KILL_WITH_PARENT = `(trap '' TERM; read _ <&3; kill 0; sleep 1; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`;

export interface ServerEnvironment {
  cwd: string;
  /** The environment for servers. It has no model keys except those in `shell.pass_env`, so `${NAME}` in a setting cannot leak any other. */
  env: NodeJS.ProcessEnv;
}

export function transportFor(
  settings: McpSettings,
  { cwd, env }: ServerEnvironment,
  onStderr: (words: string) => void,
): Transport {
  const expand = (value: string): string =>
    value.replace(VARIABLE, (_, name: string, fallback?: string) => {
      const found = env[name] || fallback;
      if (found === undefined) throw new Error(`$${name} is not set, or holds a model key`);
      return found;
    });
  const expandAll = (table: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(table).map(([name, value]) => [name, expand(value)]));

  if (settings.url) {
    return new StreamableHTTPClientTransport(new URL(expand(settings.url)), {
      requestInit: { headers: expandAll(settings.headers) },
      // Refuse redirects, which would take the headers to a host that the user did not name.
      fetch: async (url, init) => (await import('../core/web-fetch.ts')).webFetch(url, { ...init, redirect: 'error' }),
    });
  }
  const argv = [settings.command ?? '', ...settings.args].map(expand);
  const child = spawn('sh', ['-c', KILL_WITH_PARENT, 'sh', ...argv], {
    cwd,
    env: { ...env, ...expandAll(settings.env) },
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  child.stderr.setEncoding('utf8').on('data', onStderr);
  return new ChildTransport(child);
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
