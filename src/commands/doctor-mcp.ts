/* The checks of MCP servers in `myco doctor`. No server is started or contacted. */
import { execFile } from 'node:child_process';
import { loadConfig, type Config } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import type { McpSettings } from '../config/schema.ts';
import { messageOf } from '../core/errors.ts';
import { expandTable, expandVariables } from '../mcp/server-environment.ts';
import { ok, type CheckResult, type Diagnosis } from './diagnosis.ts';

/** Succeeds if the shell that starts a server could run `$1`. For a path, `command -v` alone accepts any file. */
const CAN_RUN = 'case $1 in */*) [ -f "$1" ] && [ -x "$1" ] ;; *) command -v -- "$1" ;; esac';

/** A session goes on without a server that fails, so each problem is a warning. */
export function diagnoseMcpServers({ settings, toolEnv }: Config, cwd: string): Promise<Diagnosis>[] {
  return Object.entries(settings.mcp)
    .filter(([, { enabled }]) => enabled)
    .map(async ([name, server]) => {
      const result = await checkSettings(server, toolEnv, cwd).catch((error: unknown): CheckResult => {
        const fix = `Set the variable, or correct the settings of the server "${name}".`;
        return { status: 'warning', message: `${messageOf(error)}.`, fix };
      });
      return { name: `mcp ${name}`, ...result };
    });
}

/** Every server that is turned on, for `myco mcp list`. The warnings name those that wait for trust. */
export async function listMcpServers(): Promise<{ servers: Diagnosis[]; warnings: string[] }> {
  const locations = locate(process.cwd(), process.env);
  const config = loadConfig(locations, process.env, {});
  const checked = await Promise.all(diagnoseMcpServers(config, locations.cwd));
  const servers = checked.map((server) => ({ ...server, name: server.name.replace(/^mcp /, '') }));
  return { servers, warnings: config.warnings };
}

async function checkSettings(server: McpSettings, env: NodeJS.ProcessEnv, cwd: string): Promise<CheckResult> {
  // Expanding throws for a variable that is not set.
  const [target = ''] = [server.url ?? server.command ?? '', ...server.args].map((word) => expandVariables(word, env));
  const table = expandTable(server.url ? server.headers : server.env, env);
  if (server.url) {
    if (URL.canParse(target)) return ok('It has a URL, which has not been tried.');
    return { status: 'warning', message: 'Its `url` is not a URL.', fix: 'Start it with http:// or https://.' };
  }
  const canRun = await new Promise<boolean>((resolve) => {
    execFile('/bin/sh', ['-c', CAN_RUN, 'sh', target], { cwd, env: { ...env, ...table } }, (error) => resolve(!error));
  });
  if (canRun) return ok(`Its program, ${server.command}, is there. It has not been started.`);
  const fix = 'Install it, or correct `command`, which names only the program: its arguments go in `args`.';
  return { status: 'warning', message: `Its program, ${server.command}, is missing or cannot be run.`, fix };
}
