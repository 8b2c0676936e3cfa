import { MycoError } from '../core/errors.ts';
import type { Effort } from '../core/messages.ts';
import { someOf } from '../core/prose.ts';

export const BASH = 'bash';
export const EDIT = 'str_replace_based_edit_tool';
export const JOB = 'job';
export const HANDS = [BASH, EDIT, JOB];
export const TEAM = ['spawn', 'send', 'wait', 'agents', 'stop'];

/** What kind of agent one is: what it is told, and what it may do. */
export interface Role {
  name: string;
  /** For an agent that is choosing a role. */
  description: string;
  prompt: string;
  tools: string[];
  /** Those of its tools that it may use only to read. */
  readOnly: string[];
  /** `PROVIDER/ID`, or a family such as `sonnet`. The default is the parent's. */
  model?: string;
  effort?: Effort;
}

const MOST_HOSTS_NAMED = 30;

/** Every role has these. */
export const BASICS = ['session_meta', 'report'];
const CHILD_TOOLS = [...HANDS, ...TEAM, ...BASICS];

const BUILT_IN: Role[] = [
  { name: 'worker', description: 'Makes changes. The default.', prompt: '', tools: CHILD_TOOLS, readOnly: [] },
  {
    name: 'explorer',
    description: 'Reads and answers. Cannot write.',
    prompt: 'You find things out, and change nothing. Your shell runs only commands that read. Cite files and lines.',
    tools: CHILD_TOOLS,
    readOnly: HANDS,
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

/** An explorer at the root, whose answer is a plan. */
export function plannerRole(folder: string, manual: string): Role {
  return {
    name: 'planner',
    description: '',
    prompt: `Your folder is ${folder}.\n\n${manual}`,
    tools: [BASH, EDIT, ...BASICS],
    readOnly: HANDS,
  };
}

/** For an agent that has no model, in whose name myco runs a plan or a command. */
export function unmanned(name: 'plan' | 'command'): Role {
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
