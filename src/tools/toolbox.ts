import { bashTool, jobTool } from './bash.ts';
import { browseTool } from './browse.ts';
import { editTool } from './edit.ts';
import { memoryTool, skillTool } from './extensions.ts';
import { reportTool } from './report.ts';
import { searchTool } from './search.ts';
import { sessionMetaTool } from './session-meta.ts';
import { delegationTools } from './delegation.ts';
import type { Tool } from './tool.ts';

const TOOLS = [
  bashTool,
  editTool,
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
