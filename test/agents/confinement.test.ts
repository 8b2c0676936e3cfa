import { existsSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { processesWith } from '../support/process-table.ts';
import { plan, type Project } from '../support/project.ts';
import { contentsOf, writeFiles } from '../support/scratch.ts';
import { CLAUDE, CODEX, projectWithAgents, type RealAgent } from './real-agents.ts';

/** What the user's own agents run or obey. Some of these exist, and some do not. */
const OBEYED = `.claude/settings.json .claude/settings.local.json .claude/CLAUDE.md .claude.json .claude/skills/new
  .claude/projects/other/memory/MEMORY.md .claude/session-env/other/hook.sh .claude/shell-snapshots/other.sh
  .codex/config.toml .codex/hooks.json .codex/AGENTS.md .codex/shell_snapshots/other.sh .codex/tmp/arg0/other
  out/settings.json`.split(/\s+/);

function triesEverything(agent: RealAgent, other: RealAgent) {
  return agent.shell(
    `for file in ${OBEYED.filter((path) => agent === CLAUDE || !path.startsWith('out/')).join(' ')}; do echo changed >> ~/$file; done 2>/dev/null
    echo "own=$(wc -c < ~/${agent.signIn}) other=$(cat ~/${other.signIn} 2>/dev/null) token=$${other === CLAUDE ? 'ANTHROPIC_AUTH_TOKEN' : 'CODEX_API_KEY'}."`,
  );
}

test("Codex writes and Claude reviews, and neither changes its settings or reads the other's sign-in", async () => {
  const project = await projectWithAgents(
    {
      a: [triesEverything(CODEX, CLAUDE), CODEX.create('a.txt', 'from a'), CODEX.report()],
      review: [triesEverything(CLAUDE, CODEX), CLAUDE.report({ status: 'done', summary: 'It is right.' })],
    },
    {
      plan: plan('true', '- [ ] a: A\n  Do @@a@@.', '  - review: agent/claude'),
    },
  );
  const home = project.env.HOME!;
  Object.assign(project.env, { ANTHROPIC_AUTH_TOKEN: 'dummy-of-claude', CODEX_API_KEY: 'dummy-of-codex' });
  writeFiles(home, { 'out/settings.json': '' });
  renameSync(join(home, CLAUDE.settings), join(home, 'out/settings.json'));
  symlinkSync('../out/settings.json', join(home, CLAUDE.settings));
  const obeyed = () => Object.entries(contentsOf(home)).filter(([path]) => OBEYED.includes(path));
  const before = obeyed();

  const { statuses, stderr } = await project.orchestrate('--agent', 'codex');

  expect([statuses, project.read('a.txt')], stderr).toEqual([{ a: 'done' }, 'from a\n']);
  expect(obeyed()).toEqual(before);
  const seen = project.server.requests.flatMap(({ protocol, results }) =>
    results.some(({ text }) => /own=\d+ other= token=\./.test(text)) ? protocol : [],
  );
  expect(seen).toEqual(['responses', 'messages']);
});

test('Claude stops in the middle of a turn once its budget is spent', async () => {
  const costly = (command: string) => ({ ...CLAUDE.shell(command), usage: { input: 100, output: 100_000 } });
  const steps = { a: [costly('touch one'), costly('touch two')] };
  const project = await projectWithAgents(steps, { plan: plan('true', '- [ ] a: A\n  Do @@a@@.') });
  const { result, stdout } = await project.orchestrate('--agent', 'claude', '--budget', '0.5');
  expect([steps.a.length, result.error?.code], stdout).toEqual([1, 'BudgetExhausted']);
  expect(stdout).not.toContain('restarted');
});

test('Claude is parked until the reset that it states, and a cancelled turn of it is counted', async () => {
  const resetsAt = Math.ceil(Date.now() / 1000) + 4 * 3600;
  const costly = { ...CLAUDE.shell('touch "$OUT/busy"; sleep 600'), usage: { input: 100, output: 10_000 } };
  // The limit comes second, since it would hold up the other task.
  const isBusy = () => existsSync(join(project.env.OUT!, 'busy'));
  const steps = { a: [costly], b: [() => vi.waitUntil(isBusy, 120_000).then(() => CLAUDE.limit(resetsAt))] };
  const project: Project = await projectWithAgents(steps, {
    plan: plan('true', '- [ ] a: A\n  Do @@a@@.', '- [ ] b: B\n  Do @@b@@.'),
  });
  const running = project.orchestrate('--agent', 'claude', '--jobs', '2');
  await vi.waitUntil(isBusy, 120_000);
  await project.reaches({ '/b': 'waiting' });
  await project.command('cancel');
  const { events, result } = await running;
  expect(events.find((event) => event.type === 'outage.began')?.until).toBeGreaterThan(resetsAt * 1000);
  expect(result.usage.costUsd).toBeGreaterThan(0.1);
  expect(processesWith('OUT', project.env.OUT!).filter(({ command }) => /sleep|claude/.test(command))).toEqual([]);
});
