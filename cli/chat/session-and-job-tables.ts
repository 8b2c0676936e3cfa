import type { Tree } from '../../src/index.ts';
import { promptTokens, type Spending, type ViewUpdate } from '../../src/internal.ts';
import { columns, headedTable } from '../tui/columns.ts';
import { budgetNote, cost, count, tokens } from '../tui/format-numbers.ts';
import { oneLine } from '../tui/text.ts';
import { paint } from './style.ts';

const MAX_ROWS = 20;

/** What `/session` prints: the session's title and links, its usage, and what cost most, by agent and model. */
export function sessionLines(
  id: string,
  { meta, usage, agent }: ViewUpdate,
  { budget }: Tree,
  spending: Spending[],
): string[] {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = usage;
  const cacheHitRate = (used: typeof usage): string => {
    const sent = promptTokens(used);
    return sent > 0 ? `${Math.round((100 * used.cacheReadTokens) / sent)}%` : '-';
  };
  const cached = `${count(cacheReadTokens)} read from the cache, ${count(cacheWriteTokens)} written`;
  const facts = [
    ['Session', id],
    ['Title', meta.title],
    ...meta.pullRequests.map((link) => ['Pull request', link]),
    ...meta.worktrees.map((link) => ['Worktree', link]),
    ['Scratchpad', agent.scratchpad],
    ['Tokens', `${count(inputTokens)} in, ${count(outputTokens)} out, ${cached}`],
    ['Cache hits', cacheHitRate(usage)],
    ['Cost', `${cost(usage)}${budgetNote(budget)}`],
  ].flatMap(([name = '', value]) => (value ? [[paint('dim', name), oneLine(value)]] : []));

  const byCost = spending.toSorted((a, b) => (b.usage.costUsd ?? 0) - (a.usage.costUsd ?? 0));
  const rows = byCost
    .slice(0, MAX_ROWS)
    .map(({ agent: path, model, usage: used }) => [path, oneLine(model), tokens(used), cacheHitRate(used), cost(used)]);
  const table = headedTable(['AGENT', 'MODEL', 'TOKENS', 'CACHED', 'COST'], rows, paint, [2, 3, 4]);
  const rest = byCost.length > MAX_ROWS ? [paint('dim', `and ${byCost.length - MAX_ROWS} more`)] : [];
  return [...columns(facts), '', ...table, ...rest];
}

export function jobLines({ jobs }: ViewUpdate): string[] {
  if (jobs.length === 0) return ['No job or shell is running.'];
  const rows = jobs.map((job) => [job.agent, oneLine(job.id), oneLine(job.host), oneLine(job.command ?? 'a shell')]);
  return headedTable(['AGENT', 'ID', 'HOST', 'COMMAND'], rows, paint);
}
