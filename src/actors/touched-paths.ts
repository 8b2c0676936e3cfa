import * as z from 'zod';
import { MCP } from '../context/roles.ts';
import { parseJson } from '../core/json.ts';
import type { ToolCall } from '../core/messages.ts';
import { invocationOf } from '../tools/toolbox.ts';

const MOST_PATHS = 40;
const PATH_LIKE = /[\p{L}\d_./@+-]{2,200}/gu;

const inputSchema = z.object({ path: z.string().catch(''), command: z.string().catch('') });

/** The paths that calls may have touched. This is a guess, and a word that is not a path does no harm. */
export function touchedPaths(calls: ToolCall[]): string[] {
  const paths = calls.flatMap((call) => {
    const invocation = invocationOf(call);
    if (invocation?.paths.length) return invocation.paths;
    if (invocation?.command) return invocation.command.line.match(PATH_LIKE) ?? [];
    if (!call.name.startsWith(MCP)) return [];
    // The tools of MCP servers often use the same two names.
    const { path = '', command = '' } = parseJson(call.arguments, inputSchema) ?? {};
    return path ? [path] : (command.match(PATH_LIKE) ?? []);
  });
  return [...new Set(paths)].slice(0, MOST_PATHS);
}
