import stringWidth from 'string-width';
import type { AgentView, Tree } from '../../src/index.ts';
import type { HostView } from '../../src/internal.ts';
import { approvalLines } from './approvals.ts';
import { columns } from './columns.ts';
import { budgetNote, cost, duration, tokens } from './figures.ts';
import { oneLine, type Paint, type Style } from './text.ts';

type State = AgentView['state'];

export const STATE_STYLES: Partial<Record<State, Style>> = {
  done: 'green',
  failed: 'red',
  cancelled: 'red',
  queued: 'dim',
  paused: 'yellow',
  'await-approval': 'yellow',
};

/** When not all fit, those that may need the user come first. */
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
  'queued',
  'done',
];

const LONGEST_NOTE = 100;
const SHORTEST_NOTE = 24;
const FIGURES = ['TOKENS', 'COST', 'SUBTREE', 'AGE'];

const CELLS: Record<string, (agent: AgentView) => string> = {
  ROLE: ({ role }) => oneLine(role, 20),
  MODEL: ({ model }) => oneLine(model ?? '-', 32),
  HOST: ({ host, state, thread }) => (state === 'queued' && thread === null ? '-' : oneLine(host, 20)),
  TOKENS: ({ usage }) => tokens(usage),
  COST: ({ usage }) => cost(usage),
  SUBTREE: ({ subtreeUsage }) => cost(subtreeUsage),
  AGE: ({ seconds }) => duration(seconds),
};

/** In a narrow window these give way, in this order: after the host if all are on this machine, and otherwise before it. */
const DISPENSABLE = ['MODEL', 'ROLE', 'TOKENS'];

interface Row {
  /** With the lines of the tree before it. */
  name: string;
  /** Undefined for the line that stands for folded agents. */
  agent?: AgentView;
  note: string;
}

export function treeLines(tree: Tree, room: { rows: number; columns: number }, paint: Paint): string[] {
  const footer = [
    ...tree.hosts.map((host) => hostLine(host, paint)),
    ...tree.approvals.flatMap((approval) => approvalLines(approval, paint)),
  ];
  const condition = tree.live ? 'live' : (tree.status ?? 'killed before it ended; these are the last known states');
  const heading = `Session ${tree.session}: ${condition}. ${tally(tree.agents)}.${budgetNote(tree.budget)}`;
  const rows = foldedRows(tree.agents, Math.max(room.rows / 2, room.rows - 2 - footer.length));
  return [heading, ...table(rows, room.columns, paint), ...footer];
}

function hostLine({ name, status, restarts, restartReason, error }: HostView, paint: Paint): string {
  const restarted = restarts > 0 ? ` [restarts: ${restarts}]` : '';
  const line = oneLine(
    `Host ${name}: ${status}${restarted}. ${error?.replace(`${name} is down: `, '') ?? restartReason ?? ''}`,
  );
  return status === 'down' ? paint('red', line) : line;
}

function table(rows: Row[], width: number, paint: Paint): string[] {
  const layOut = (headings: string[]): string[] => {
    const cells = rows.map(({ name, agent }) => {
      if (!agent) return [name];
      return [
        name,
        paint(STATE_STYLES[agent.state] ?? 'cyan', agent.state),
        ...headings.map((heading) => CELLS[heading]?.(agent) ?? ''),
      ];
    });
    const figures = headings.flatMap((heading, index) => (FIGURES.includes(heading) ? [index + 2] : []));
    return columns([['AGENT', 'STATE', ...headings], ...cells], figures);
  };
  let headings = Object.keys(CELLS);
  const isSpread = rows.some(({ agent }) => agent && agent.host !== 'local');
  for (const heading of isSpread ? [...DISPENSABLE, 'HOST'] : ['HOST', ...DISPENSABLE]) {
    if (stringWidth(layOut(headings)[0] ?? '') + SHORTEST_NOTE > width)
      headings = headings.filter((other) => other !== heading);
  }
  const [top = '', ...lines] = layOut(headings);
  const withNote = (line: string, index: number): string => {
    const note = oneLine(rows[index]?.note ?? '', Math.max(2, Math.min(LONGEST_NOTE, width - stringWidth(line) - 3)));
    return note ? `${line}  ${paint('dim', note)}` : line;
  };
  return [paint('dim', top), ...lines.map(withNote)];
}

/** At most `most` rows: the most urgent agents with the way down to each, and a count of the rest under their parents. */
function foldedRows(agents: AgentView[], most: number): Row[] {
  const byPath = new Map(agents.map((agent) => [agent.path, agent]));
  const children = new Map(agents.map(({ path }) => [path, [] as AgentView[]]));
  for (const agent of agents) children.get(agent.parent ?? '')?.push(agent);
  const below = (agent: AgentView): AgentView[] =>
    (children.get(agent.path) ?? []).flatMap((child) => [child, ...below(child)]);

  const shown = new Set(agents.length <= most ? agents : []);
  let spent = 0;
  for (const agent of agents.toSorted((a, b) => urgencyOf(a) - urgencyOf(b))) {
    const way: AgentView[] = [];
    for (let at: AgentView | undefined = agent; at && !shown.has(at); at = byPath.get(at.parent ?? '')) way.push(at);
    // An agent with children may need a second row, for those of them that are folded.
    const price = way.length + way.filter(({ path }) => children.get(path)?.length).length;
    if (spent + price > most && shown.size > 0) continue;
    spent += price;
    for (const step of way) shown.add(step);
  }

  const rowsOf = (agent: AgentView, prefix: string, indent: string): Row[] => {
    const all = children.get(agent.path) ?? [];
    const visible = all.filter((child) => shown.has(child));
    const folded = all.filter((child) => !shown.has(child)).flatMap((child) => [child, ...below(child)]);
    const rest = folded.length > 0 ? [{ name: `${indent}└─ …`, note: `${tally(folded)}; --all shows them` }] : [];
    const under = visible.flatMap((child) =>
      child === visible.at(-1) && rest.length === 0
        ? rowsOf(child, `${indent}└─ `, `${indent}   `)
        : rowsOf(child, `${indent}├─ `, `${indent}│  `),
    );
    const name = prefix ? prefix + agent.path.slice(agent.path.lastIndexOf('/') + 1) : agent.path;
    return [{ name, agent, note: noteOn(agent) }, ...under, ...rest];
  };
  return agents[0] ? rowsOf(agents[0], '', '') : [];
}

function urgencyOf({ state, steering }: AgentView): number {
  return steering.length > 0 ? 0 : URGENCY.indexOf(state);
}

export function noteOn({ steering, restarts, restartReason, action, error }: AgentView): string {
  const unread = steering.filter(({ read }) => !read).length;
  const steered = steering.length === 0 ? '' : unread > 0 ? `[steer: ${unread} unread] ` : '[steer: read] ';
  const restarted = restarts > 0 ? `[restarts: ${restarts}; ${restartReason}] ` : '';
  return steered + restarted + (action ?? error?.message ?? '');
}

export function tally(agents: AgentView[]): string {
  const counts = URGENCY.map((state) => [agents.filter((agent) => agent.state === state).length, state] as const);
  const parts = counts.filter(([count]) => count > 0).map(([count, state]) => `${count} ${state}`);
  return `${agents.length} ${agents.length === 1 ? 'agent' : 'agents'}: ${parts.join(', ')}`;
}
