import * as z from 'zod';
import { MEMORY_SCOPES } from '../context/memory.ts';
import { contentSchema } from '../core/messages.ts';
import type { Api } from '../core/rpc.ts';

const LONGEST_NOTE = 4000;

export const memoryInput = z.object({
  action: z.enum(['add', 'read', 'remove']),
  text: z.string().trim().max(LONGEST_NOTE).default('').describe('The note, a query or a name.'),
  scope: z.enum(MEMORY_SCOPES).default('project'),
});

export const skillInput = z.object({
  name: z.string(),
  file: z.string().optional().describe('Another file in its folder.'),
});

const toolEvent = { tool: z.string(), input: z.unknown(), command: z.string().optional() };

/** What an agent may ask of memory, skills, MCP servers and hooks. */
export const extensionContract = {
  memory: { params: memoryInput, result: z.string() },
  skill: { params: skillInput, result: z.string() },
  mcp: {
    params: z.object({ name: z.string(), input: z.record(z.string(), z.unknown()), outputBytes: z.number() }),
    result: z.object({ content: contentSchema, isError: z.boolean() }),
  },
  /** `beforeTool` and `afterTool` resolve with what the hooks object to, or null. */
  beforeTool: {
    params: z.object({ ...toolEvent, request: z.object({ callId: z.string(), action: z.string() }) }),
    result: z.string().nullable(),
  },
  afterTool: {
    params: z.object({ ...toolEvent, output: z.string(), isError: z.boolean() }),
    result: z.string().nullable(),
  },
  /** Resolves with what the hooks have for the agent to read once it is compacted. */
  beforeCompaction: { params: z.object({ isAsked: z.boolean(), focus: z.string() }), result: z.string() },
};
export type ExtensionApi = Api<typeof extensionContract>;
