import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Provenance } from '../../src/internal.ts';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, edit, held, report, spawn, wait } from '../support/replies.ts';

async function why(project: Project, place: string): Promise<Provenance> {
  return JSON.parse(await project.command('why', place, '--json')) as Provenance;
}

test("a line leads through a worker's own commit to its task, the child that wrote it, steering and gates", async () => {
  const name = 'src/my $(file).txt';
  const first = held(calls(bash('true')));
  const project = await Project.create({
    files: { 'src/old.txt': 'old\n' },
    plan: plan('! test -e bad', '- [ ] api: Build it\n  With care.', '- [ ] next: Go on\n  - after: api'),
    script: {
      '/api': [
        first.step,
        calls(spawn('kid'), wait()),
        does('touch bad; echo mine > own; git add -A; git commit -qm "My own"'),
        does('rm bad', 'Built.'),
      ],
      '/api/kid': [calls(edit({ command: 'create', path: name, file_text: 'one\ntwo\n' }), report())],
      '/next': [does('echo next > next')],
    },
  });
  const run = project.runInBackground(['orchestrate', 'plan.md']);
  await project.request('/api', 0);
  await project.command('steer', 'api', 'Use \x1b[2Jtabs.');
  first.release();
  expect((await run.ended).code, run.printed.stderr).toBe(0);

  project.write({ [name]: 'new\none\ntwo\n' });
  const model = 'lab/claude-sonnet-5-6';
  const steering = [{ agent: '/api', text: 'Use \x1b[2Jtabs.' }];
  expect(await why(project, `${name}:3`)).toMatchObject({
    origin: 'task',
    text: 'two',
    task: 'api',
    commit: { subject: 'My own' },
    mark: project.git('rev-parse', 'HEAD^'),
    attempts: 2,
    agent: { path: '/api', model, brief: 'Build it\nWith care.' },
    editor: { path: '/api/kid', model, brief: 'Do kid.' },
    steering,
    gates: expect.arrayContaining([expect.objectContaining({ command: '! test -e bad', stage: 'task' })]),
  });
  expect(await why(project, 'own:1')).toMatchObject({ task: 'api', editor: null });
  expect(await why(project, 'next:1')).toMatchObject({ task: 'next', steering });

  const { stdout } = await project.run(['why', 'my $(file).txt:2:7'], { cwd: join(project.dir, 'src') });
  expect(stdout).toMatch(/^Task +api: Build it[^]*^Edited by +\/api\/kid[^]*^Steering +To \/api: Use tabs\./m);
  expect(await project.command('why', `${name}:1`)).toContain('is not committed');
  expect(await project.command('why', 'src/old.txt:1')).toContain('not written by a myco task');

  project.git('commit', '--quiet', '--amend', '--no-edit', '--author=Other <other@myco.invalid>');
  expect(await project.command('why', 'next:1')).toContain('not the commit that myco made');
  renameSync(project.home, `${project.home}-elsewhere`);
  expect(await project.command('why', 'own:1')).toMatch(/Task api of session .* not on this machine/);
});

test('the innermost task is named, with the gates of those around it, and a report has both', async () => {
  const project = await Project.create({
    files: { 'inner.md': '- [ ] in: Inner\n' },
    plan: plan('true', '- [ ] out: Outer\n  - plan: inner.md\n  - verify: test -e kid'),
    script: {
      '/out/in': [
        calls(bash('echo draft > draft')),
        calls(spawn('kid', { isolation: 'worktree' }), wait()),
        calls(report()),
      ],
      '/out/in/kid': [does('echo kid > kid')],
    },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(await why(project, 'kid:1')).toMatchObject({
    task: 'out/in/kid',
    agent: { brief: 'Do kid.' },
    gates: expect.arrayContaining([expect.objectContaining({ task: '/out', command: 'test -e kid' })]),
  });
  // It was committed before the child began, and so is an ancestor of the child's mark too.
  expect(await why(project, 'draft:1')).toMatchObject({ task: 'out/in' });
  expect(await project.command('report')).toMatch(/^out +done +1 +2 files [^]*^out\/in\/kid +done +1 +1 file /m);
});

test("a line has its task's evidence, but no gate that ran without it and no reviewer as its editor", async () => {
  const project = await Project.create({
    plan: '---\nverify: "true"\nreview: true\n---\n- [ ] a: Add it\n',
    script: {
      '/a': [does(`echo "export const a = 1;" > a.js; echo "test('a', () => { expect(a).toBe(1); });" > a.test.js`)],
      '/a/review': [calls(edit({ command: 'create', path: 'a.js', file_text: 'export const a = 1;\n' }), report())],
      '/review': [calls(report())],
    },
  });
  expect((await project.orchestrate()).code).toBe(0);
  const provenance = await why(project, 'a.js:1');
  expect(provenance).toMatchObject({
    editor: null,
    evidence: expect.arrayContaining([expect.objectContaining({ check: 'fail-first', outcome: 'flagged' })]),
  });
  expect(provenance).not.toMatchObject({
    gates: expect.arrayContaining([expect.objectContaining({ stage: 'fail-first' })]),
  });
  expect(await project.command('why', 'a.js:1')).toMatch(
    /^Evidence +passed +gate: [^]*^ +flagged +fail-first: Its new/m,
  );
});

test('what myco did not merge gets a plain answer, and bad input an error', async () => {
  const project = await Project.create({ plan: '- [ ] a: A\n' });
  project.commit({ forged: 'x\n' }, 'Forged\n\nMyco-Task: a\nMyco-Session: ../..');
  project.commit({ '-kept': 'x\n' }, 'Kept\n\nMyco-Checkpoint: a');
  const places = ['plan.md:1', 'README.md:1', 'forged:1', './-kept:1'];
  const answers = await Promise.all(places.map((place) => why(project, place)));
  expect(answers.map(({ origin }) => origin)).toEqual(['uncommitted', 'other', 'unrecorded', 'unmerged']);

  const refusals = {
    'README.md': /does not name a line/,
    'README.md:0': /has no line 0[^]*from 1 to 1/,
    'README.md:2': /has no line 2/,
    'missing:1': /no such file/,
    '.:1': /is not a regular file/,
    '../home/config.toml:1': /not in a git repository/,
  };
  for (const [place, cause] of Object.entries(refusals))
    expect(await project.run(['why', place])).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
});

test('a name is not read as a pattern, and a failure of git says to ask again', async () => {
  const project = await Project.create();
  project.write({ 'READ*': 'x\n' });
  expect((await why(project, 'READ*:1')).origin).toBe('uncommitted');

  project.write({ '.git/index': 'damaged' });
  const { code, stderr } = await project.run(['why', 'README.md:1']);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/`git ls-files` failed[^]*then ask again/)]);
});
