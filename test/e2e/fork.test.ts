import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, test } from 'vitest';
import type { Fork, SessionSummary } from '../../src/index.ts';
import type { SeenRequest } from '../support/model-server/index.ts';
import { parseRun, plan, Project } from '../support/project.ts';
import { bash, byTurn, calls, does, hangsOnce, says } from '../support/replies.ts';
import { contentsOf } from '../support/scratch.ts';

const fork = async (project: Project, ...args: string[]) =>
  JSON.parse(await project.command('fork', '--json', ...args)) as Fork;

test('a conversation is forked at its end or earlier, and the original is untouched', async () => {
  const project = await Project.create({ server: { respond: ({ turn }) => says(`Reply ${turn + 1}.`) } });
  const { result, events } = await project.prompt('First.');
  await project.resume('-p', 'Second.');
  const [original = ''] = project.sessions();
  const before = contentsOf(original);

  expect(await project.command('fork', '-p', 'Third.')).toBe('Reply 3.\n');
  const at = String(events.find(({ type }) => type === 'reply')?.seq);
  const early = parseRun(await project.run(['fork', result.session, '--at', at, '-p', 'Other.', '--json']));
  expect([early.code, early.events[0]]).toMatchObject([0, { type: 'forked', from: result.session, at: Number(at) }]);
  expect(project.requests('/').at(-1)?.text).toMatch(/^First\.\n[^]*Other\./);
  expect(project.requests('/').at(-1)?.text).not.toContain('Second');
  expect([contentsOf(original), project.sessions().length]).toEqual([before, 3]);
  expect(await project.run(['fork', '--at', '9999'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('has only'),
  });
  expect(await project.run(['fork', '--budget', '1'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('-p'),
  });
});

test('the fork of a stopped plan has its own branches and worktrees, with the work in them', async () => {
  const script = {
    '/a': [does('touch a')],
    '/b': [calls(bash('echo half > b')), hangsOnce(does('echo $MYCO_SESSION >> b'))],
  };
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    server: { respond: byTurn(script) },
  });
  await project.kill(['orchestrate', 'plan.md', '--no-merge'], () => project.request('/b', 1));
  const [original = ''] = project.sessions();
  const [before, tip] = [contentsOf(original), project.git('rev-parse', `myco/${basename(original)}/main`)];

  const { session, from } = await fork(project);
  expect(project.git('rev-parse', `myco/${session}/main`)).toBe(tip);
  const listed = JSON.parse(await project.command('sessions', '--json')) as SessionSummary[];
  expect(listed).toMatchObject([{ id: session, status: 'paused', resumable: true }, { status: 'killed' }]);
  expect((await project.resume(session)).code).toBe(0);
  expect(project.requests('/b').at(-1)?.news).toContain(`sessions/${session}/work/trees/1`);
  expect([contentsOf(original), project.git('rev-parse', `myco/${from}/main`)]).toEqual([before, tip]);

  expect((await project.resume(from)).code).toBe(0);
  for (const id of [session, from]) {
    expect([project.merged(`myco/${id}/main`), project.git('show', `myco/${id}/main:b`)]).toEqual([
      ['a', 'b'],
      `half\n${id}`,
    ]);
  }
});

test("neither a link, nor a call that was waiting for approval, leads a fork into the original's worktree", async () => {
  const respond = ({ turn, text }: SeenRequest) => {
    const folder = /your folder is (.*)\./.exec(text)?.[1];
    if (turn === 0) return calls(bash('ln -s "$PWD" .git/here'));
    return turn === 1
      ? calls(bash(`touch '${folder}/wrong'; true || git push --force`))
      : does('touch .git/here/right');
  };
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    config: '[approvals]\nunattended = "wait"',
    server: { respond },
  });
  await project.kill(['orchestrate', 'plan.md'], () => project.reaches({ '/a': 'await-approval' }));
  const worktree = `${project.sessions()[0]}/work/trees/1`;
  await fork(project);
  expect([(await project.resume()).code, project.has('right'), readdirSync(worktree).sort()]).toEqual([
    0,
    true,
    ['.git', 'README.md', 'plan.md'],
  ]);
  expect(project.requests('/a')[2]?.results[0]?.text).toMatch(/^Not run.*has moved/);
});
