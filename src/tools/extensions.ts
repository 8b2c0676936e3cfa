import * as z from 'zod';
import { clipped, text, type ToolSpec } from '../core/messages.ts';
import { memoryInput, skillInput } from './extension-contract.ts';
import { defineTool, type Tool } from './tool.ts';

export const memoryTool = defineTool({
  name: 'memory',
  description: 'Keeps short notes for later sessions: lasting facts and preferences that the code does not show.',
  input: memoryInput,
  pace: 'ordered',
  action: ({ action }) => `${action} memory`,
  run: async (input, { extensions, limits }) => ({
    content: text(clipped(await extensions.memory(input), limits.outputBytes)),
  }),
});

export const skillTool = defineTool({
  name: 'skill',
  description: 'Reads a skill.',
  input: skillInput,
  action: ({ name }) => `read the skill ${name}`,
  run: async (input, { extensions, limits }) => ({
    content: text(clipped(await extensions.skill(input), 2 * limits.outputBytes)),
  }),
});

/** Its server checks its arguments. */
export function mcpTool({ name, description }: ToolSpec): Tool {
  return defineTool({
    name,
    description,
    input: z.record(z.string(), z.unknown()),
    action: (input) => `${name} ${JSON.stringify(input)}`,
    run: (input, { extensions, limits: { outputBytes }, signal }) =>
      extensions.mcp({ name, input, outputBytes }, signal),
  });
}
