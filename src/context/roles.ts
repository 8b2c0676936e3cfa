import { MycoError } from '../core/errors.ts';
import type { Effort } from '../core/messages.ts';
import { someOf } from '../core/text.ts';

export const BASH = 'bash';
export const EDIT = 'str_replace_based_edit_tool';
export const JOB = 'job';
export const HOST_TOOLS = [BASH, EDIT, JOB];
/** These only look. */
export const LOOKUP_TOOLS = ['search', 'browse'];
/** How the name of every MCP tool starts. */
export const MCP = 'mcp__';
export const DELEGATION_TOOLS = ['spawn', 'send', 'wait', 'agents', 'stop'];

/** What kind of agent one is: what it is told, and what it may do. */
export interface Role {
  name: string;
  /** For an agent that is choosing a role. */
  description: string;
  prompt: string;
  tools: string[];
  /** Those of its tools that it may use only to read. */
  readOnly: string[];
  /** Patterns for MCP tools. With none allowed by name, it has them all, or if it cannot edit, those that only read. */
  mcp?: { allowed?: string[]; denied: string[] };
  /** `PROVIDER/ID`, or a family such as `sonnet`. The default is the parent's. */
  model?: string;
  effort?: Effort;
}

const MOST_HOSTS_NAMED = 30;

/** Every role has these, where the session does. */
export const BASIC_TOOLS = ['skill', 'memory', 'session_meta', 'report'];
const CHILD_TOOLS = [...HOST_TOOLS, ...LOOKUP_TOOLS, ...DELEGATION_TOOLS, ...BASIC_TOOLS];

const BUILT_IN: Role[] = [
  { name: 'worker', description: 'Makes changes. The default.', prompt: '', tools: CHILD_TOOLS, readOnly: [] },
  {
    name: 'explorer',
    description: 'Reads and answers. Cannot write.',
    prompt: 'You find things out, and change nothing. Your shell runs only commands that read. Cite files and lines.',
    tools: CHILD_TOOLS,
    readOnly: HOST_TOOLS,
  },
  {
    name: 'reviewer',
    description: 'Judges a change, and may run its checks.',
    prompt:
      'You review work that you did not write. Read it against what was asked, and run the checks, but change ' +
      'nothing. Report real faults, the worst first, each with its file, its line and how it shows.',
    tools: CHILD_TOOLS,
    readOnly: [EDIT],
  },
];

/** What these do is out of the rollout's sight, so a call that may have begun is never made again. */
export function isUnrepeatable(tool: string): boolean {
  return HOST_TOOLS.includes(tool) || tool.startsWith(MCP);
}

/** A pattern is a tool's name, the start of some with a `*`, or `mcp__SERVER`. */
export function matchesTool(pattern: string, tool: string): boolean {
  return pattern.endsWith('*') ? tool.startsWith(pattern.slice(0, -1)) : `${tool}__`.startsWith(`${pattern}__`);
}

/** What is written to a job may be run by a shell, so a pattern for `bash` covers any call that has a command. */
export function coversCall(patterns: string[], { tool, command }: { tool: string; command?: string }): boolean {
  return patterns.some((pattern) => matchesTool(pattern, tool) || (command !== undefined && pattern === BASH));
}

export function grantsMcpTool(
  { mcp, tools, readOnly }: Role,
  { name, onlyReads }: { name: string; onlyReads: boolean },
): boolean {
  const isNamedIn = (patterns: string[]): boolean => patterns.some((pattern) => matchesTool(pattern, name));
  if (isNamedIn(mcp?.denied ?? [])) return false;
  return mcp?.allowed ? isNamedIn(mcp.allowed) : onlyReads || (tools.includes(EDIT) && !readOnly.includes(EDIT));
}

/** It has `report` for the sake of its forks, which must keep its tools. */
export function rootRole(folder: string, otherHosts: string[]): Role {
  const hosts = ` Your host is "local". The user's others, which a tool's \`host\` can name: ${someOf(otherHosts, MOST_HOSTS_NAMED)}.`;
  return {
    name: 'root',
    description: '',
    prompt: `Your folder is ${folder}.${otherHosts.length > 0 ? hosts : ''}`,
    tools: [...CHILD_TOOLS, 'orchestrate'],
    readOnly: [],
  };
}

/** The root, when its answer is a plan. It may write only if its folder is a scratch worktree. */
export function plannerRole(briefing: string, mayWrite: boolean): Role {
  return {
    name: 'planner',
    description: '',
    prompt: briefing,
    tools: [BASH, EDIT, ...LOOKUP_TOOLS, ...BASIC_TOOLS],
    readOnly: mayWrite ? [] : HOST_TOOLS,
  };
}

/** For an agent that has no model, in whose name myco runs a plan or a command. */
export function modellessRole(name: 'plan' | 'command'): Role {
  return { name, description: '', prompt: '', tools: [], readOnly: [] };
}

/** The roles of a session. Of two with one name, the later wins. */
export class Roles {
  readonly #byName: Map<string, Role>;

  constructor(added: Role[]) {
    this.#byName = new Map([...BUILT_IN, ...added].map((role) => [role.name, role]));
  }

  all(): Role[] {
    return [...this.#byName.values()];
  }

  named(name = 'worker'): Role {
    const role = this.#byName.get(name);
    if (role) return role;
    const hint = 'Choose one of those, or add a file for it to .myco/agents/.';
    throw new MycoError(
      'UsageInvalid',
      `There is no role "${name}". The roles are ${[...this.#byName.keys()].join(', ')}.`,
      { hint },
    );
  }
}
