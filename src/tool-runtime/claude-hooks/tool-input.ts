/* Puts a call of one of myco's tools in Claude Code's words, which its hooks expect. */
import { posix } from 'node:path';
import { isTable, valueAt } from '../../config/toml-tables.ts';
import { EDIT, governingTool } from '../../context/roles.ts';

export interface HookedCall {
  tool: string;
  input?: unknown;
  /** Set for a call that a shell may run. */
  command?: string;
}

interface ClaudeCall {
  tool_name: string;
  tool_input: Record<string, unknown>;
}

const named = (name: string, input: ClaudeCall['tool_input']): ClaudeCall => ({ tool_name: name, tool_input: input });

export function inClaudeWords({ tool, input: given, command }: HookedCall, folder: string): ClaudeCall {
  const input = isTable(given) ? given : {};
  const path = typeof input.path === 'string' ? posix.resolve(folder, input.path) : undefined;
  if (command !== undefined) return named('Bash', { command, run_in_background: input.background });
  switch (governingTool(tool)) {
    case EDIT:
      return editInClaudeWords(input, path);
    case 'search':
      return named(input.mode === 'files' ? 'Glob' : 'Grep', { pattern: input.query, path, glob: input.glob });
    case 'browse':
      return input.url ? named('WebFetch', { url: input.url, prompt: '' }) : named('WebSearch', { query: input.query });
    case 'spawn':
      return named('Task', { description: input.name, prompt: input.task, subagent_type: input.role });
    case 'skill':
      return named('Skill', { skill: input.name });
    default:
      return named(tool, input);
  }
}

function editInClaudeWords(input: Record<string, unknown>, path: string | undefined): ClaudeCall {
  if (input.command === 'create') return named('Write', { file_path: path, content: input.file_text });
  if (input.command === 'view') {
    const [first, last] = [0, 1].map((index) => Number(valueAt(input.view_range, [index])) || undefined);
    const limit = first && last && last >= first ? last - first + 1 : undefined;
    return named('Read', { file_path: path, offset: first, limit });
  }
  return named('Edit', {
    file_path: path,
    old_string: input.old_str ?? '',
    new_string: input.new_str ?? input.insert_text ?? '',
    replace_all: input.replace_all ?? false,
  });
}
