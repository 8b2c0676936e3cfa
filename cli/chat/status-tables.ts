/* What `/status`, `/context`, `/mcp` and `/hooks` print. */
import manifest from '../../package.json' with { type: 'json' };
import { plural, someOf, type ListedHook, type McpState, type ViewUpdate } from '../../src/internal.ts';
import { columns, wrapped } from '../tui/columns.ts';
import { cost, count, roundCount, tokens } from '../tui/format-numbers.ts';
import { oneLine, type Style } from '../tui/text.ts';
import { paint } from './style.ts';

const BAR_WIDTH = 20;
const MOST_TOOLS_NAMED = 40;

const MCP_STYLES: Record<McpState['state'], Style> = {
  connected: 'green',
  failed: 'red',
  disabled: 'dim',
  untrusted: 'yellow',
};

export function chatStatusLines(id: string, folder: string, latest: ViewUpdate, servers: McpState[]): string[] {
  const { agent, meta, usage, othersAtWork, jobs } = latest;
  const facts = [
    ['Version', manifest.version],
    ['Session', `${id} ${meta.title}`],
    ['Folder', folder],
    ['Model', [agent.model, agent.effort].filter(Boolean).join(', effort ')],
    ['Context', contextShare(agent.contextTokens, agent.contextWindow)],
    ['Cost', `${cost(usage)}, for ${tokens(usage)} tokens`],
    ['At work', `${plural(othersAtWork, 'other agent')}, ${plural(jobs.length, 'job')}`],
    ['MCP', countsByState(servers).join(', ') || 'No servers'],
  ];
  return [
    ...columns(facts.map(([name = '', value = '']) => [paint('dim', name), oneLine(value)])),
    paint('dim', '/cost, /context, /mcp and /permissions say more.'),
  ];
}

export function contextLines(parts: { name: string; tokens: number }[], window: number | null): string[] {
  const total = parts.reduce((sum, part) => sum + part.tokens, 0);
  const rows = parts
    .toSorted((a, b) => b.tokens - a.tokens)
    .map((part) => [
      part.name,
      count(part.tokens),
      paint('cyan', '█'.repeat(Math.ceil((BAR_WIDTH * part.tokens) / total))),
    ]);
  const note = paint('dim', 'The parts are estimates. /compact makes room, and /clear starts afresh.');
  return [`Context: ${contextShare(total, window)}`, ...columns(rows, [1]), note];
}

export function mcpLines(servers: McpState[], width: number): string[] {
  const lines = servers.flatMap(({ name, state, tools, problem }) => {
    const names = tools.map((tool) => tool.split('__').slice(2).join('__'));
    const details = {
      connected: tools.length > 0 ? `${plural(tools.length, 'tool')}: ${someOf(names, MOST_TOOLS_NAMED)}` : 'No tools',
      failed: problem ?? '',
      disabled: 'Its config has `enabled = false`.',
      untrusted: 'It comes from the project, and waits for /trust.',
    };
    const detail = wrapped(oneLine(details[state]), width - 2).map((line) => `  ${line}`);
    return [`${paint('bold', oneLine(name))}  ${paint(MCP_STYLES[state], state)}`, ...detail];
  });
  const advice =
    servers.length > 0
      ? 'To sign in to one, run `myco mcp login NAME` in another terminal, and then `/mcp reconnect`.'
      : 'There is no MCP server. Add one to .mcp.json, or as [mcp.NAME] to the config, and then `/mcp reconnect`.';
  return [...lines, ...wrapped(advice, width).map((line) => paint('dim', line))];
}

export function hookLines(hooks: ListedHook[]): string[] {
  const rows = hooks.map(({ event, matcher, command, isTrusted }) => [
    event,
    oneLine(matcher),
    `${isTrusted ? '' : paint('yellow', 'waits for /trust: ')}${oneLine(command)}`,
  ]);
  const advice = "Hooks go in Claude Code's settings.json, or under [hooks] in the config.";
  return [...(rows.length > 0 ? columns(rows) : ['There is no hook.']), paint('dim', advice)];
}

function countsByState(servers: McpState[]): string[] {
  const states = servers.map(({ state }) => state);
  return [...new Set(states)].map((state) => `${states.filter((each) => each === state).length} ${state}`);
}

function contextShare(used: number, window: number | null): string {
  return window
    ? `${count(used)} of ${roundCount(window)} tokens (${Math.round((100 * used) / window)}%)`
    : `${count(used)} tokens`;
}
