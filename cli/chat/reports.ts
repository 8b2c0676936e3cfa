import type { Tree } from '../../src/index.ts';
import type { ViewUpdate } from '../../src/internal.ts';
import { columns } from '../tui/columns.ts';
import { budgetNote, cost, count, tokens } from '../tui/figures.ts';
import { oneLine } from '../tui/text.ts';
import { paint } from './style.ts';

const MOST_AGENTS = 20;

/** For `/session`. */
export function sessionLines(id: string, { meta, usage, agent }: ViewUpdate, { agents, budget }: Tree): string[] {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  const hitsOf = (of: typeof usage): string => {
    const sent = of.inputTokens + of.cacheReadTokens + of.cacheWriteTokens;
    return sent > 0 ? `${Math.round((100 * of.cacheReadTokens) / sent)}%` : '-';
  };
  const facts = [
    ['Session', id],
    ['Title', meta.title],
    ...meta.pullRequests.map((link) => ['Pull request', link]),
    ...meta.worktrees.map((link) => ['Worktree', link]),
    ['Scratchpad', agent.scratchpad],
    [
      'Tokens',
      `${count(inputTokens)} in, ${count(outputTokens)} out, ${count(cacheReadTokens)} read from the cache, ${count(cacheWriteTokens)} written`,
    ],
    ['Cache hits', hitsOf(usage)],
    ['Cost', `${cost(usage)}${budgetNote(budget)}`],
  ].flatMap(([name = '', value]) => (value ? [[paint('dim', name), oneLine(value)]] : []));

  const dearest = agents.filter(({ model }) => model).sort((a, b) => (b.usage.costUsd ?? 0) - (a.usage.costUsd ?? 0));
  const rows = dearest
    .slice(0, MOST_AGENTS)
    .map((each) => [each.path, oneLine(each.model ?? ''), tokens(each.usage), hitsOf(each.usage), cost(each.usage)]);
  const [heading = '', ...lines] = columns([['AGENT', 'MODEL', 'TOKENS', 'CACHED', 'COST'], ...rows], [2, 3, 4]);
  const rest = dearest.length > MOST_AGENTS ? [paint('dim', `and ${dearest.length - MOST_AGENTS} more`)] : [];
  return [...columns(facts), '', paint('dim', heading), ...lines, ...rest];
}

export function jobLines({ jobs }: ViewUpdate): string[] {
  if (jobs.length === 0) return ['No job or shell is running.'];
  const rows = jobs.map(({ agent, id, host, command }) => [
    agent,
    oneLine(id),
    oneLine(host),
    oneLine(command ?? 'a shell'),
  ]);
  const [heading = '', ...lines] = columns([['AGENT', 'ID', 'HOST', 'COMMAND'], ...rows]);
  return [paint('dim', heading), ...lines];
}
