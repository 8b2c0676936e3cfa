import type { AgentView, Tree } from '../../src/index.ts';
import { cost, duration, tokens } from './figures.ts';
import { columns, oneLine, type Paint, type Style } from './text.ts';

const HEADINGS = ['AGENT', 'STATE', 'THREAD', 'TOKENS', 'COST', 'AGE'];
const FIGURES = [2, 3, 4, 5];
const STYLES: Partial<Record<AgentView['state'], Style>> = {
  done: 'green',
  failed: 'red',
  cancelled: 'red',
  queued: 'dim',
};

export function treeLines(tree: Tree, paint: Paint): string[] {
  const children = new Map<string | null, AgentView[]>(tree.agents.map(({ parent }) => [parent, []]));
  for (const agent of tree.agents) children.get(agent.parent)?.push(agent);

  const rowsUnder = (parent: string | null, indent: string): string[][] =>
    (children.get(parent) ?? []).flatMap((agent, index, siblings) => {
      const [branch, below] =
        parent === null ? ['', ''] : index === siblings.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      return [row(agent, indent + branch, paint), ...rowsUnder(agent.path, indent + below)];
    });

  const [headings = '', ...lines] = columns([HEADINGS, ...rowsUnder(null, '')], FIGURES);
  const condition = tree.live ? 'live' : (tree.status ?? 'killed before it ended; these are the last known states');
  return [`Session ${tree.session}: ${condition}`, paint('dim', headings), ...lines];
}

function row(
  { path, state, thread, usage, seconds, action, error }: AgentView,
  indent: string,
  paint: Paint,
): string[] {
  return [
    indent + (path.split('/').at(-1) || '/'),
    paint(STYLES[state] ?? 'cyan', state),
    String(thread ?? '-'),
    tokens(usage),
    cost(usage),
    duration(seconds),
    paint('dim', oneLine(action ?? error?.message ?? '', 80)),
  ];
}
