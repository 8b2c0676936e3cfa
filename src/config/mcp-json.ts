import * as z from 'zod';
import { describeIssues, type Warn } from '../core/errors.ts';
import { parseJson } from '../core/json.ts';
import { readConfigFile, type ConfigSource } from './layer.ts';
import { mcpServerSchema, MOST_MCP_SERVERS, type McpSettings } from './schema.ts';
import { isTable } from './toml-tables.ts';

const fileSchema = z.object({ mcpServers: z.record(z.string(), z.record(z.string(), z.unknown())).default({}) });

/** Claude Code's keys for a client that is already registered. */
const oauthSchema = z
  .object({ clientId: z.string().optional(), callbackPort: z.number().optional(), scopes: z.string().optional() })
  .transform(({ clientId, callbackPort, scopes }) => ({
    client_id: clientId,
    callback_port: callbackPort,
    scopes: scopes?.split(' ').filter(Boolean),
  }));

/** Reads the MCP servers of a `.mcp.json`. Other programs use the file too, so an entry that myco cannot use is only a warning. */
export function readMcpJson(file: string, project: string, warn: (message: string) => void): ConfigSource {
  const parsed = parseJson(readConfigFile(file, project, warn).trim() || '{}', fileSchema);
  if (!parsed) warn(`${file} is ignored, because it is not JSON with a table of "mcpServers".`);
  const mcp = usableMcpServers(parsed?.mcpServers ?? {}, (problem) => warn(`${file}: ${problem}`));
  return { layer: { mcp }, originOf: () => file };
}

/** The servers of Claude Code's `mcpServers` table that myco can use. */
export function usableMcpServers(table: Record<string, unknown>, warn: Warn): Record<string, McpSettings> {
  const listed = Object.entries(table);
  if (listed.length > MOST_MCP_SERVERS) warn(`only the first ${MOST_MCP_SERVERS} servers are read.`);
  const servers = listed.slice(0, MOST_MCP_SERVERS).flatMap(([name, value]) => {
    const server = isTable(value) ? value : {};
    const { command, args, env, url, headers, type, disabled } = server;
    if (disabled === true) return [];
    const oauth = oauthSchema.safeParse(server.oauth).data;
    const { data, error } = mcpServerSchema.safeParse({ command, args, env, url, headers, ...(oauth && { oauth }) });
    if (data && type !== 'sse') return [[name, data] as const];
    const why = error ? describeIssues(error) : 'myco speaks stdio and streamable HTTP, and not "sse"';
    warn(`the server "${name}" is ignored: ${why}.`);
    return [];
  });
  return Object.fromEntries(servers);
}
