import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { countByState, treeLines } from '../../cli/tui/tree-table.ts';
import { failure } from '../../src/core/errors.ts';
import { NO_USAGE } from '../../src/core/usage.ts';
import type { AgentView } from '../../src/index.ts';

function agent(path: string, state: AgentView['state']): AgentView {
  const parent = path === '/' ? null : path.replace(/\/[^/]+$/, '') || '/';
  const figures = {
    isPaused: false,
    thread: 1,
    restarts: 0,
    restartReason: null,
    usage: NO_USAGE,
    subtreeUsage: NO_USAGE,
    seconds: 5,
    unread: 0,
    flags: [],
  };
  const action = 'a long command '.repeat(20);
  return {
    path,
    parent,
    state,
    role: 'worker',
    model: 'anthropic/claude-sonnet-5-6',
    host: 'local',
    steering: [],
    action,
    error: null,
    ...figures,
  };
}

const teams = Array.from({ length: 10 }, (_, team) => `/t${team}`);
const rare: Record<string, AgentView['state']> = { '/t7/w50': 'await-approval', '/t9/w98': 'failed' };
const workers = teams.flatMap((team) => Array.from({ length: 99 }, (_, index) => `${team}/w${index}`));
const agents = [
  agent('/', 'waiting'),
  ...teams.map((path) => agent(path, 'waiting')),
  ...workers.map((path) => agent(path, rare[path] ?? 'done')),
];
const draw = (rows: number, columns: number) =>
  treeLines(
    { session: 's', live: true, status: null, budget: null, agents, hosts: [], approvals: [] },
    { rows, columns },
    (_, text) => text,
  );

test('a thousand agents fit the window, the urgent ones show, and every other is counted', () => {
  const lines = draw(30, 80);
  expect(lines.length).toBeLessThanOrEqual(30);
  expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(80);
  expect(lines.join('\n')).toMatch(
    /1001 agents: 1 await-approval, 1 failed[^]*t7[^]*w50 +await-approval[^]*t9[^]*w98 +failed/,
  );
  const folded = lines.slice(2).map((line) => Number(/… +(\d+) agent/.exec(line)?.[1] ?? 1));
  expect(folded.reduce((sum, count) => sum + count)).toBe(1001);
});

test('with room, nothing is folded or dropped', () => {
  const lines = draw(Infinity, Infinity);
  expect(lines).toHaveLength(1003);
  expect(lines[1]).toMatch(/^AGENT +STATE +ROLE +MODEL +HOST +TOKENS +COST +SUBTREE +AGE$/);
});

test('a task behind a failed one is shown as skipped', () => {
  const skipped = { ...agent('/b', 'cancelled'), error: failure('DependencyFailed', 'It waits for a.') };
  expect(countByState([agent('/a', 'cancelled'), skipped])).toContain('1 cancelled, 1 skipped');
});
