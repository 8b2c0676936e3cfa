import stringWidth from 'string-width';
import type { AgentView, Tree } from '../../src/index.ts';
import { plural, type HostView } from '../../src/internal.ts';
import { hasObjected } from '../wording.ts';
import { approvalLines } from './approvals.ts';
import { columns } from './columns.ts';
import { budgetNote, cost, duration, tokens } from './format-numbers.ts';
import { oneLine, type Paint, type Style } from './text.ts';

type State = AgentView['state'] | 'objected' | 'flagged' | 'skipped';

const STATE_STYLES: Partial<Record<State, Style>> = {
  done: 'green',
  failed: 'red',
  cancelled: 'red',
  skipped: 'yellow',
  objected: 'yellow',
  flagged: 'yellow',
  queued: 'dim',
  paused: 'yellow',
  'await-approval': 'yellow',
};

/** The order in which agents get a row when not all fit: first the states that may need the user. */
const URGENCY: State[] = [
  'await-approval',
  'failed',
  'act',
  'think',
  'observe',
  'idle',
  'paused',
  'waiting',
  'cancelled',
  'skipped',
  'queued',
  'flagged',
  'objected',
  'done',
];

const MAX_NOTE_CHARS = 100;
const MIN_NOTE_CHARS = 24;
const NUMBER_COLUMNS = ['TOKENS', 'COST', 'SUBTREE', 'AGE'];

const CELLS: Record<string, (agent: AgentView) => string> = {
  ROLE: ({ role }) => oneLine(role, 20),
  MODEL: ({ model }) => oneLine(model ?? '-', 32),
  HOST: ({ host, state, thread }) => (state === 'queued' && thread === null ? '-' : oneLine(host, 20)),
  TOKENS: ({ usage }) => tokens(usage),
  COST: ({ usage }) => cost(usage),
  SUBTREE: ({ subtreeUsage }) => cost(subtreeUsage),
  AGE: ({ seconds }) => duration(seconds),
};

/** Columns that a narrow window drops, in this order. HOST is dropped first if every agent is local, and otherwise last. */
const OPTIONAL_COLUMNS = ['MODEL', 'ROLE', 'TOKENS'];

export interface TreeRow {
  /** The agent's name, after the box-drawing characters that show its depth. */
  name: string;
  /** Undefined for a row that counts the agents that were left out. */
  agent?: AgentView;
  note: string;
}

export function treeLines(tree: Tree, room: { rows: number; columns: number }, paint: Paint): string[] {
  const footer = [
    ...tree.hosts.map((host) => hostLine(host, paint)),
    ...tree.approvals.flatMap((approval) => approvalLines(approval, paint)),
  ];
  const condition = tree.live ? 'live' : (tree.status ?? 'killed before it ended; these are the last known states');
  const heading = `Session ${tree.session}: ${condition}. ${countByState(tree.agents)}.${budgetNote(tree.budget)}`;
  const rows = treeRows(tree.agents, Math.max(room.rows / 2, room.rows - 2 - footer.length));
  return [heading, ...table(rows, room.columns, paint), ...footer];
}

function shownState(agent: AgentView): State {
  if (agent.flags.length > 0) return 'flagged';
  if (agent.state === 'cancelled' && agent.error?.code === 'DependencyFailed') return 'skipped';
  return hasObjected(agent) ? 'objected' : agent.state;
}

export function paintState(agent: AgentView, paint: Paint): string {
  const state = shownState(agent);
  return paint(STATE_STYLES[state] ?? 'cyan', state);
}

function hostLine({ name, status, restarts, restartReason, error }: HostView, paint: Paint): string {
  const restarted = restarts > 0 ? ` [restarts: ${restarts}]` : '';
  const reason = error?.replace(`${name} is down: `, '') ?? restartReason ?? '';
  const line = oneLine(`Host ${name}: ${status}${restarted}. ${reason}`);
  return status === 'down' ? paint('red', line) : line;
}

function table(rows: TreeRow[], width: number, paint: Paint): string[] {
  const layOut = (headings: string[]): string[] => {
    const cells = rows.map(({ name, agent }) => {
      if (!agent) return [name];
      return [name, paintState(agent, paint), ...headings.map((heading) => CELLS[heading]?.(agent) ?? '')];
    });
    const rightAligned = headings.flatMap((heading, index) => (NUMBER_COLUMNS.includes(heading) ? [index + 2] : []));
    return columns([['AGENT', 'STATE', ...headings], ...cells], rightAligned);
  };
  let headings = Object.keys(CELLS);
  const hasRemoteAgents = rows.some(({ agent }) => agent && agent.host !== 'local');
  for (const heading of hasRemoteAgents ? [...OPTIONAL_COLUMNS, 'HOST'] : ['HOST', ...OPTIONAL_COLUMNS]) {
    if (stringWidth(layOut(headings)[0] ?? '') + MIN_NOTE_CHARS > width)
      headings = headings.filter((other) => other !== heading);
  }
  const [top = '', ...lines] = layOut(headings);
  const withNote = (line: string, index: number): string => {
    const note = oneLine(rows[index]?.note ?? '', Math.max(2, Math.min(MAX_NOTE_CHARS, width - stringWidth(line) - 3)));
    return note ? `${line}  ${paint('dim', note)}` : line;
  };
  return [paint('dim', top), ...lines.map(withNote)];
}

/** Lays the tree out in at most `maxRows` rows: the most urgent agents and their ancestors. The rest are counted under their parents. */
export function treeRows(agents: AgentView[], maxRows: number): TreeRow[] {
  const byPath = new Map(agents.map((agent) => [agent.path, agent]));
  const children = new Map(agents.map(({ path }) => [path, [] as AgentView[]]));
  for (const agent of agents) children.get(agent.parent ?? '')?.push(agent);
  const descendants = (agent: AgentView): AgentView[] =>
    (children.get(agent.path) ?? []).flatMap((child) => [child, ...descendants(child)]);

  const shown = new Set(agents.length <= maxRows ? agents : []);
  let rowsUsed = 0;
  for (const agent of agents.toSorted((a, b) => urgencyOf(a) - urgencyOf(b))) {
    const hiddenAncestry: AgentView[] = [];
    for (let at: AgentView | undefined = agent; at && !shown.has(at); at = byPath.get(at.parent ?? ''))
      hiddenAncestry.push(at);
    // An agent with children may need a second row, to count the children that are left out.
    const rowsNeeded = hiddenAncestry.length + hiddenAncestry.filter(({ path }) => children.get(path)?.length).length;
    if (rowsUsed + rowsNeeded > maxRows && shown.size > 0) continue;
    rowsUsed += rowsNeeded;
    for (const step of hiddenAncestry) shown.add(step);
  }

  const subtreeRows = (agent: AgentView, prefix: string, indent: string): TreeRow[] => {
    const all = children.get(agent.path) ?? [];
    const visible = all.filter((child) => shown.has(child));
    const folded = all.filter((child) => !shown.has(child)).flatMap((child) => [child, ...descendants(child)]);
    const rest =
      folded.length > 0 ? [{ name: `${indent}└─ …`, note: `${countByState(folded)}; --all shows them` }] : [];
    const under = visible.flatMap((child) =>
      child === visible.at(-1) && rest.length === 0
        ? subtreeRows(child, `${indent}└─ `, `${indent}   `)
        : subtreeRows(child, `${indent}├─ `, `${indent}│  `),
    );
    const name = prefix ? prefix + agent.path.slice(agent.path.lastIndexOf('/') + 1) : agent.path;
    return [{ name, agent, note: agentNote(agent) }, ...under, ...rest];
  };
  return agents[0] ? subtreeRows(agents[0], '', '') : [];
}

function urgencyOf(agent: AgentView): number {
  return agent.steering.length > 0 ? 0 : URGENCY.indexOf(shownState(agent));
}

function agentNote(agent: AgentView): string {
  const { steering, restarts, restartReason, action, error, flags } = agent;
  const unread = steering.filter(({ read }) => !read).length;
  const steered = steering.length === 0 ? '' : unread > 0 ? `[steer: ${unread} unread] ` : '[steer: read] ';
  const restarted = restarts > 0 ? `[restarts: ${restarts}; ${restartReason}] ` : '';
  const cause = hasObjected(agent) ? error?.message.replace('The worker reported failure: ', '') : error?.message;
  return steered + restarted + (action ?? cause ?? flags.join(' '));
}

export function countByState(agents: AgentView[]): string {
  const counts = URGENCY.map((state) => [agents.filter((agent) => shownState(agent) === state).length, state] as const);
  const parts = counts.filter(([count]) => count > 0).map(([count, state]) => `${count} ${state}`);
  return `${plural(agents.length, 'agent')}: ${parts.join(', ')}`;
}
