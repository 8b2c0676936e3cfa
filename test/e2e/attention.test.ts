/* The `attention` and `session_end` hooks, the recipes for them, and the terminal's bell and title. */
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { REPOSITORY } from '../support/build.ts';
import { needs } from '../support/processes.ts';
import { KEY, parseRun, plan, Project, until } from '../support/project.ts';
import { bash, calls, does, report } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

const hook = (event: string, command: string, more = '') =>
  `[[hooks.${event}]]\ncommand = ${JSON.stringify(command)}\n${more}\n`;
const LOGGED = ['attention', 'session_end'].map((event) => hook(event, 'cat >> "$OUT/log"')).join('');
const ASKS = '[approvals]\nask = ["bash"]\nunattended = "wait"\n';

function told(project: Project) {
  const lines = project.sign('log').split('\n').filter(Boolean);
  return lines.map((line) => JSON.parse(line) as { event: string; text: string });
}

test('a failed task, an approval and each end are told once, with commands that work, and a rehearsal is not', async () => {
  const project = await Project.create({
    config: ASKS + LOGGED,
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    script: {
      '/a': [calls(report(`No ${KEY}.\n\x1b[31mAllow: rm`, 'failed'))],
      '/b': [async () => (await expect.poll(() => told(project)).toHaveLength(1), does('touch b'))],
    },
  });
  writeFiles(project.out, { log: '' });
  await project.command('orchestrate', 'plan.md', '--check');
  const { child, ended } = project.start(['orchestrate', 'plan.md', '--json']);
  await expect.poll(() => told(project)).toHaveLength(2);
  child.kill('SIGINT');
  const { result, stderr } = parseRun(await ended);
  const { session } = result;
  expect(stderr).not.toMatch(/\p{Cc}(?<!\n)/u);

  const resumed = project.resume();
  await expect.poll(() => project.tree()).toMatchObject({ live: true });
  await project.command(
    ...told(project)[1]!
      .text.match(/^Allow: myco (.*)/m)![1]!
      .split(' '),
  );
  await resumed;
  await project.resume();
  const failed = new RegExp(
    `^myco: my project, plan.md\na failed: .*No \\[redacted key\\]. Allow: rm\nTry again: myco retry a --session ${session}$`,
  );
  expect(told(project)).toMatchObject([
    { event: 'attention', session, kind: 'failed', task: 'a', text: expect.stringMatching(failed) },
    { event: 'attention', kind: 'approval', task: 'b', action: 'touch b' },
    { event: 'session_end', status: 'cancelled', text: expect.stringContaining(`myco resume ${session}`) },
    { event: 'session_end', status: 'failed', landed: true, attention: [{ task: 'a', kind: 'failed' }] },
  ]);
});

test('a hook that hangs or fails holds up neither the run nor another hook, and its command is not shown', async () => {
  const project = await Project.create({
    config:
      hook('attention', `${until('go')} # private-url`, 'timeout_seconds = 600') +
      hook('session_end', 'echo Unreachable. >&2; exit 7 # private-url') +
      LOGGED,
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    script: {
      '/a': [calls(report('No.', 'failed'))],
      '/b': [calls(bash(`${until('log')}; touch b`)), calls(report())],
    },
  });
  const run = project.orchestrate();
  await expect.poll(() => project.has('b')).toBe(true);
  writeFiles(project.out, { go: '' });
  const { result, stderr } = await run;
  expect(result.warnings).toEqual(['The session_end hook number 1 objects: Unreachable.']);
  expect(stderr).toContain('Unreachable.');
  expect(stderr).not.toContain('private-url');
  expect(told(project).map(({ event }) => event)).toEqual(['attention', 'session_end']);
});

test("the recipes in the docs keep a model's text as text", async (context) => {
  needs('jq', context);
  needs('curl', context);
  const bodies: Record<string, string> = {};
  const server = createServer((request, response) => {
    void text(request).then((body) => ((bodies[request.url!] = body), response.end()));
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close());
  const docs = readFileSync(join(REPOSITORY, 'docs/extending.md'), 'utf8');
  const recipes = /### Recipes[^]*?```toml\n([^]*?)```/.exec(docs)![1]!;
  const hostile = `"'; $(touch pwned) \`touch pwned\` <!channel> & @/dev/null %s`;
  const project = await Project.create({
    config: recipes.replace(/https:\/\/[\w.]+/g, `http://127.0.0.1:${(server.address() as AddressInfo).port}`) + LOGGED,
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [calls(report(hostile, 'failed'))] },
  });
  for (const name of ['osascript', 'notify-send']) {
    writeFiles(project.out, { [`bin/${name}`]: `#!/bin/sh\nprintf '%s\\0' "$@" > "$OUT/${name}"\n` });
    chmodSync(join(project.out, 'bin', name), 0o755);
  }
  await project.run(['orchestrate', 'plan.md'], { env: { PATH: `${project.out}/bin:${project.env.PATH}` } });

  const plain = told(project)[0]!.text;
  const escaped = plain.replace('<!channel> &', '&lt;!channel&gt; &amp;');
  const argumentsOf = (name: string) => project.sign(name).split('\0').slice(0, -1);
  expect(plain).toContain(hostile);
  expect(bodies['/YOUR-TOPIC']).toBe(plain);
  expect(JSON.parse(bodies['/services/YOUR-WEBHOOK']!)).toEqual({ text: escaped, mrkdwn: false });
  expect(argumentsOf('osascript').slice(-2)).toEqual(['end run', plain]);
  expect(argumentsOf('notify-send')).toEqual(['--', 'myco', escaped]);
  expect(project.has('pwned')).toBe(false);
});

test('a terminal rings, shows progress and needs in its title, and gets its title back', async (context) => {
  needs('tmux', context);
  const project = await Project.create({
    config: ASKS,
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [does('touch a')] },
  });
  const { tmux, shows } = inTerminal(project, ['orchestrate', 'plan.md']);
  const show = (format: string) => tmux('display-message', '-p', format).trim();
  await expect.poll(() => show('#{pane_title} #{window_bell_flag}')).toBe('(!) myco 0/1, 1 approval 1');
  await project.command('approve', '--all');
  await shows('exit 0');
  expect(show('#{pane_title}')).toBe(show('#{host}'));
});
