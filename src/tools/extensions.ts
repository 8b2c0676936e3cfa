/* The tools for memory, skills and MCP servers. */
import * as z from 'zod';
import { clipped, text, type ToolSpec } from '../core/messages.ts';
import { memoryInput, skillInput } from './extension-contract.ts';
import { checkArguments, defineTool, type Tool } from './tool.ts';

export const memoryTool = defineTool({
  name: 'memory',
  description: 'Notes for later sessions: lasting facts that the code does not show.',
  input: memoryInput,
  scheduling: 'ordered',
  action: ({ action }) => `${action} memory`,
  isHarmless: ({ action }) => action === 'read',
  run: async (input, { port, limits }) => ({ content: text(clipped(await port.memory(input), limits.outputBytes)) }),
});

export const skillTool = defineTool({
  name: 'skill',
  description: 'Reads a skill.',
  input: skillInput,
  action: ({ name }) => `read the skill ${name}`,
  isHarmless: () => true,
  run: async (input, { port, limits }) => ({ content: text(clipped(await port.skill(input), 2 * limits.outputBytes)) }),
});

/** A tool of an MCP server. Its arguments go on as the model wrote them, since only `src/mcp/` has the server's schema. */
export function mcpTool(spec: ToolSpec): Tool {
  const { name } = spec;
  return {
    name,
    spec: () => spec,
    prepare(raw) {
      const input = checkArguments(z.record(z.string(), z.unknown()), raw);
      return {
        tool: name,
        scheduling: 'concurrent',
        input,
        hookInputs: [input],
        paths: [],
        action: `${name} ${JSON.stringify(input)}`,
        command: undefined,
        writes: () => undefined,
        run: ({ port, limits: { outputBytes }, signal }) => port.mcp({ name, input, outputBytes }, signal),
      };
    },
  };
}
