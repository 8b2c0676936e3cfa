import { isExpected, orElse } from '../core/errors.ts';
import type { ToolCall } from '../core/messages.ts';
import { bashTool, jobTool } from './bash.ts';
import { browseTool } from './browse.ts';
import { editTool } from './edit.ts';
import { memoryTool, skillTool } from './extensions.ts';
import { patchTool } from './patch/apply-patch.ts';
import { reportTool } from './report.ts';
import { searchTool } from './search.ts';
import { sessionMetaTool } from './session-meta.ts';
import { delegationTools } from './delegation.ts';
import { parseArguments, type Invocation, type Tool } from './tool.ts';

const TOOLS = [
  bashTool,
  editTool,
  patchTool,
  jobTool,
  searchTool,
  browseTool,
  ...delegationTools,
  skillTool,
  memoryTool,
  sessionMetaTool,
  reportTool,
];

/** Returns the tools in one fixed order, because the list is part of the prefix that providers cache. */
export function toolsNamed(names: readonly string[]): Tool[] {
  return TOOLS.filter((tool) => names.includes(tool.name));
}

/** What a recorded call of a built-in tool was understood as. Undefined if its arguments were invalid, so that it never ran. */
export function invocationOf(call: ToolCall): Invocation | undefined {
  const [tool] = toolsNamed([call.name]);
  const isInvalid = (error: unknown): boolean => isExpected(error) || error instanceof SyntaxError;
  return orElse(undefined, () => tool?.prepare(parseArguments(call)), isInvalid);
}
