import { Memory } from '../context/memory.ts';
import type { Extensions } from '../tool-runtime/extensions.ts';
import type { Preflight } from './preflight.ts';

/** Loads a session's skills and memory, and connects its MCP servers. */
export async function loadExtensions(preflight: Preflight): Promise<Extensions> {
  const { locations, config, warn } = preflight;
  const { settings, toolEnv, secrets } = config;
  const skills = await preflight.skills();
  const launch = { cwd: locations.project, env: toolEnv, home: locations.home, secrets };
  const hasServers = Object.values(settings.mcp).some(({ enabled }) => enabled);
  const mcp = hasServers ? new (await import('../mcp/servers.ts')).McpServers(settings.mcp, launch, warn) : undefined;
  await mcp?.open();
  return { skills, mcp, memory: settings.memory.enabled ? new Memory(locations, warn) : undefined };
}
