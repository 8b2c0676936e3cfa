import { readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { mark } from '../support/marks.ts';
import { KEY, plan, Project, until } from '../support/project.ts';
import { bash, calls, does, says } from '../support/replies.ts';

interface Line {
  msg: string;
  id?: number;
  [field: string]: unknown;
}

const fileOf = (project: Project) => join(project.sessions()[0]!, 'myco.log');
const textOf = (project: Project) => readFileSync(fileOf(project), 'utf8');
const linesOf = (project: Project) => (textOf(project).match(/.*\n/g) ?? []).map((line) => JSON.parse(line) as Line);

/** The activities that have begun and not ended. */
function openIn(project: Project): Line[] {
  const lines = linesOf(project);
  const ended = new Set(lines.filter(({ msg }) => msg.endsWith(' ended')).map(({ id }) => id));
  return lines.filter(({ msg, id }) => msg.endsWith(' began') && !ended.has(id));
}

const eventually = (check: () => void) => vi.waitFor(check, { timeout: 60_000, interval: 20 });
const including = (...lines: object[]) => expect.arrayContaining(lines.map((line) => expect.objectContaining(line)));

test('at debug, the log shows what each agent is held up by, and how long each thing took', async () => {
  const project = await Project.create({
    config: '[approvals]\nask = ["bash"]\nunattended = "wait"',
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    script: { '/a': [does(`touch a; ${until('go')}`)], '/b': [does('touch b')] },
  });
  project.git('config', 'http.extraHeader', 'a token of the user');
  const run = project.run(['orchestrate', 'plan.md'], { env: { MYCO_LOG: 'debug' } });
  await project.reaches({ '/a': 'await-approval', '/b': 'await-approval' });
  await eventually(() => expect(openIn(project)).toEqual(including({ agent: '/b', msg: 'wait for approval began' })));

  await project.command('approve', '--all');
  const shell = { part: 'host', host: 'local', agent: '/a', msg: 'host call shell began' };
  const command = expect.stringContaining('touch a');
  await eventually(() =>
    expect(openIn(project)).toEqual(including({ ...shell, command }, { agent: '/a', msg: 'tool bash began' })),
  );

  project.write({ '../go': '' });
  expect((await run).code).toBe(0);
  const ms = expect.any(Number);
  expect(linesOf(project)).toEqual(
    including(
      { part: 'git', host: 'local', agent: '/a', msg: 'git add ended', exitCode: 0, ms },
      ...['wait for the rate limiter', 'model request', 'model reply'].map((name) => ({
        agent: '/a',
        msg: `${name} ended`,
      })),
      { part: 'task', agent: '/b', msg: 'gate phase ended', ms },
      { msg: 'ended', status: 'done' },
    ),
  );
  expect(openIn(project)).toEqual([]);
  expect(textOf(project)).not.toMatch(/a token of the user|"env"|"stdin"/);
});

test('by default, the log has retries, restarts and what is slow, but no quick call and no key', async () => {
  const project = await Project.create({
    config: '[limits]\nstall_seconds = 5',
    script: {
      '/': [
        { http: { status: 500 } },
        calls(bash(`${mark('slow')}; echo ${'x'.repeat(60)}${KEY}${'x'.repeat(200)}; ${until('never')}`)),
        says('Done.'),
      ],
    },
  });
  const run = project.prompt();
  const marked = await project.marked('slow');
  await eventually(() => expect(linesOf(project)).toEqual(including({ agent: '/', msg: 'host call shell continues' })));
  process.kill(marked.host(), 'SIGKILL');
  expect((await run).code).toBe(0);

  expect(linesOf(project)).toEqual(
    including(
      { part: 'retry', agent: '/', code: 'ProviderUnavailable', waitMs: expect.any(Number) },
      { part: 'host', host: 'local', msg: 'restarted', reason: expect.stringContaining('The local host stopped') },
      { msg: 'host call shell ended', code: 'HostUnavailable' },
    ),
  );
  expect(textOf(project)).not.toContain(' began');
  expect(textOf(project)).not.toContain(KEY.slice(0, 8));
});

test('an unknown level starts nothing, and a full log is set aside', async () => {
  const project = await Project.create({ script: { '/': [says('One.'), says('Two.')] } });
  const refused = await project.run(['-p', 'Hi'], { env: { MYCO_LOG: 'loud' } });
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/MYCO_LOG[^]*error, warn, info, debug/) });
  expect(project.sessions()).toEqual([]);

  await project.prompt();
  const full = 32 * 1024 * 1024;
  truncateSync(fileOf(project), full);
  await project.resume('-p', 'Again');
  expect(statSync(`${fileOf(project)}.1`).size).toBe(full);
  expect(linesOf(project)[0]).toMatchObject({ msg: 'started' });
});
