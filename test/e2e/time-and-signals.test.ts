import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { REPOSITORY } from '../support/build.ts';
import { mark } from '../support/marks.ts';
import { MYCO, parseRun, plan, Project, until } from '../support/project.ts';
import { bash, call, calls, does, held, report, wait } from '../support/replies.ts';

const LIMIT_SECONDS = 20;
const MCP_SERVER = join(REPOSITORY, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js');

const waitsAs = (name: string) => `${mark(name)}; ${until('go')}; touch ${name}; echo finished`;

test('time in which myco and its host were stopped counts against no timeout', async () => {
  const stream = held(does('touch stream'));
  const tasks = ['command', 'stream', 'job', 'mcp'].map((id) => `- [ ] ${id}: Wait`);
  const limit = `timeout_seconds = ${LIMIT_SECONDS}`;
  const slowTool = call('mcp__ref__trigger-long-running-operation', { duration: LIMIT_SECONDS + 1, steps: 1 });
  const project = await Project.create({
    config: `[limits]\nstream_idle_seconds = ${LIMIT_SECONDS}\nstall_seconds = ${LIMIT_SECONDS}\n[shell]\n${limit}
      [mcp.ref]\ncommand = "node"\nargs = [${JSON.stringify(MCP_SERVER)}]\n${limit}`,
    plan: plan('true', ...tasks, `- [ ] timed: Wait\n  - timeout: ${LIMIT_SECONDS}s\n  - run: ${waitsAs('timed')}`),
    script: {
      '/command': [calls(bash(waitsAs('command'))), calls(report())],
      '/stream': [stream.step],
      '/job': [
        calls(bash(waitsAs('job'), { background: true }), wait({ timeout_seconds: LIMIT_SECONDS })),
        does('true'),
      ],
      '/mcp': [calls(slowTool), does('touch mcp')],
    },
  });
  const { child, ended, printed } = project.start(['orchestrate', 'plan.md', '--json', '-j', '5']);
  const [command] = await Promise.all(['command', 'job', 'timed'].map((name) => project.marked(name)));
  await project.request('/stream', 0);
  for (const tool of ['wait', slowTool.name])
    await expect.poll(() => printed.stdout).toMatch(new RegExp(`"tool.intent".*"${tool}"`));

  const stopped = [child.pid!, command!.host()];
  for (const pid of stopped) process.kill(pid, 'SIGSTOP');
  await sleep((LIMIT_SECONDS + 1) * 1000);
  for (const pid of stopped) process.kill(pid, 'SIGCONT');
  await project.tree();
  project.write({ '../go': '' });
  stream.release();

  const { code, events } = parseRun(await ended);
  expect([code, events.filter(({ type }) => /retry|restarted/.test(type))]).toEqual([0, []]);
  expect(project.requests('/command')[1]!.news).toContain('finished');
  expect(project.requests('/job')[1]!.news).not.toContain('Timed out');
  expect(project.requests('/mcp')[1]!.news).toContain('completed');
});

test.each([
  ['nohup "$MYCO" orchestrate plan.md', 0],
  ['nohup node "$MYCO" orchestrate plan.md', 0],
  // As the `nohup` of macOS, this leaves a terminal that will be dead when myco exits.
  [`sh -c 'trap "" HUP; exec "$MYCO" orchestrate plan.md' 2>&1 >/dev/null`, 0],
  ['"$MYCO" orchestrate plan.md', 129],
  ['"$MYCO" orchestrate plan.md </dev/null >/dev/null 2>&1', 129],
])('when its terminal closes, `%s` exits with %i', async (commandLine, exitCode) => {
  const project = await Project.create({ plan: plan('true', '- [ ] a: A'), script: { '/a': [does(waitsAs('a'))] } });
  const options = { cwd: project.dir, env: { ...project.env, MYCO } };
  const tmux = (...args: string[]) =>
    execFileSync('tmux', ['-S', join(project.out, 'tmux'), '-f', '/dev/null', ...args], options);
  // The outer shell dies with the terminal, which sends SIGHUP to the rest. The inner one lives to note the exit code.
  const inner = `trap : HUP; ${commandLine}; echo $? > "$OUT/exit"`;
  const outer = `(trap 'touch "$OUT/hung-up"; exit' HUP; while :; do sleep 0.1; done) & bash -c "$0"; :`;
  tmux('new-session', '-d', 'bash', '-c', outer, inner);
  onTestFinished(() => project.write({ '../go': '' }));
  await project.marked('a');
  tmux('kill-server');
  await expect.poll(() => existsSync(join(project.out, 'hung-up'))).toBe(true);
  if (exitCode === 0) project.write({ '../go': '' });
  await expect.poll(() => project.sign('exit')).toBe(`${exitCode}\n`);
  expect(project.has('a')).toBe(exitCode === 0);
});
