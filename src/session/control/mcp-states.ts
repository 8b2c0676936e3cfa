import * as z from 'zod';
import type { Config } from '../../config/config.ts';
import type { McpServers } from '../../mcp/servers.ts';

export const mcpStateSchema = z.object({
  name: z.string(),
  state: z.enum(['connected', 'failed', 'disabled', 'untrusted']),
  tools: z.array(z.string()),
  /** Why the server has failed. */
  problem: z.string().optional(),
});
export type McpState = z.infer<typeof mcpStateSchema>;

/** Every MCP server that the config names, as it was when the session opened. */
export function mcpStatesOf({ settings, guarded, isTrusted }: Config, mcp: McpServers | undefined): McpState[] {
  const configured = Object.entries(settings.mcp).map(([name, { enabled }]): McpState => {
    const problem = mcp?.problems.get(name);
    const tools = mcp?.tools.filter(({ server }) => server === name).map((tool) => tool.name) ?? [];
    return { name, state: !enabled ? 'disabled' : problem ? 'failed' : 'connected', tools, problem };
  });
  const ignored = isTrusted ? [] : guarded.filter(({ path }) => path[0] === 'mcp');
  return [
    ...configured,
    ...ignored.map(({ path }): McpState => ({ name: String(path[1]), state: 'untrusted', tools: [] })),
  ];
}
