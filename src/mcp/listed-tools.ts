/* Reads a server's list of tools, one by one, so that a bad tool costs only itself. */
import * as z from 'zod';
import type { McpSettings } from '../config/schema.ts';
import { startOf } from '../core/cuts.ts';
import type { Warn } from '../core/errors.ts';
import { clipped } from '../core/messages.ts';
import { someOf } from '../core/text.ts';
import { isJsonTable } from './schema/form.ts';
import { mendSchema, type MendedSchema } from './schema/mend.ts';

const MOST_TOOLS = 500;
const LONGEST_DESCRIPTION = 2000;
/** Azure OpenAI refuses a longer tool description. The rest moves to the description of the parameters, which has no such limit. */
const LONGEST_FIRST_PART = 1024;

const listedSchema = z.object({
  name: z.string().min(1),
  description: z.string().catch(''),
  inputSchema: z.unknown().optional(),
  annotations: z.object({ readOnlyHint: z.boolean() }).catch({ readOnlyHint: false }),
});
type Listed = z.infer<typeof listedSchema>;

export interface ListedTool extends MendedSchema {
  /** The name that the server knows. */
  name: string;
  description: string;
  onlyReads: boolean;
}

export function readTools(server: string, list: unknown[], settings: McpSettings, warn: Warn): ListedTool[] {
  const { enabled_tools: enabled, disabled_tools: disabled = [] } = settings;
  const tools = new Map<string, ListedTool>();
  const faults: string[] = [];
  for (const [index, entry] of list.entries()) {
    const listed = listedSchema.safeParse(entry).data;
    if (listed && (disabled.includes(listed.name) || enabled?.includes(listed.name) === false)) continue;
    if (tools.size === MOST_TOOLS) {
      warn(`Only the first ${MOST_TOOLS} tools of the MCP server "${server}" are used.`);
      break;
    }
    const tool = !listed ? 'it has no name' : tools.has(listed.name) ? 'it is listed again' : toolOf(listed);
    if (typeof tool === 'string')
      faults.push(`${listed ? clipped(listed.name, 100) : `number ${index + 1}`} (${tool})`);
    else tools.set(tool.name, tool);
  }

  const names = new Set(list.map((entry) => isJsonTable(entry) && entry.name));
  const unknown = [...(enabled ?? []), ...disabled].filter((name) => !names.has(name));
  const abridged = [...tools.values()].filter(({ isAbridged }) => isAbridged).map(({ name }) => name);
  if (faults.length > 0) warn(`These tools of the MCP server "${server}" are left out: ${someOf(faults)}.`);
  if (unknown.length > 0) warn(`The config names tools that the MCP server "${server}" lacks: ${someOf(unknown)}.`);
  if (abridged.length > 0)
    warn(`These tools of the MCP server "${server}" have schemas too large to be shown whole: ${someOf(abridged)}.`);
  return [...tools.values()];
}

/** The tool, or why it cannot be offered. */
function toolOf({ name, description, inputSchema, annotations }: Listed): ListedTool | string {
  const schema = inputSchema ?? {};
  if (!isJsonTable(schema) && typeof schema !== 'boolean') return 'its inputSchema is not a schema';
  const mended = mendSchema(schema);
  if (!mended) return 'its inputSchema is too large or too complex';
  const [first, rest] = splitDescription(clipped(description.trim() || name, LONGEST_DESCRIPTION));
  const { parameters } = mended;
  const below = [rest, parameters.description].filter((words) => typeof words === 'string' && words).join('\n');
  return {
    ...mended,
    name,
    description: first.toWellFormed(),
    parameters: below ? { ...parameters, description: below.toWellFormed() } : parameters,
    onlyReads: annotations.readOnlyHint,
  };
}

/** Splits a long description, at the end of a paragraph, a line or a sentence if there is one. */
function splitDescription(description: string): [first: string, rest: string] {
  if (description.length <= LONGEST_FIRST_PART) return [description, ''];
  const start = startOf(description, LONGEST_FIRST_PART);
  const ends = ['\n\n', '\n', '. ', ' '].map((mark) => start.lastIndexOf(mark) + 1);
  const end = ends.find((at) => at > LONGEST_FIRST_PART / 2) ?? start.length;
  return [description.slice(0, end).trimEnd(), description.slice(end).trimStart()];
}
