import { bash, job } from './bash.ts';
import { browse } from './browse.ts';
import { edit } from './edit.ts';
import { memory, skill } from './project.ts';
import { report } from './report.ts';
import { search } from './search.ts';
import { sessionMeta } from './session-meta.ts';
import { TEAM_TOOLS } from './team.ts';
import type { Tool } from './tool.ts';

const TOOLS = [bash, edit, job, search, browse, ...TEAM_TOOLS, skill, memory, sessionMeta, report];

/** In one fixed order, because the list is part of the prefix that providers cache. */
export function toolsNamed(names: readonly string[]): Tool[] {
  return TOOLS.filter((tool) => names.includes(tool.name));
}
