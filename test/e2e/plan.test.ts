import { expect, test } from 'vitest';
import { parsePlan } from '../../src/plan/parse.ts';
import { plan, Project } from '../support/project.ts';
import { bash, byTurn, calls, hangsOnce, report, says } from '../support/replies.ts';

const GOOD = plan('true', '- [ ] a: A\n  - files: a', '- [ ] b: B\n  - after: a');
const CYCLE = '- [ ] a: A\n  - after: b\n- [ ] b: B\n  - after: a';

test('outside git, an agent that can only read drafts a plan, and hears what the parser makes of it', async () => {
  const project = await Project.create({
    git: false,
    script: {
      '/': [
        calls(bash('cat README.md'), bash('touch sneaky')),
        calls(report(CYCLE)),
        says(`Here it is:\n\n\`\`\`markdown\n${GOOD}\`\`\`\nEnjoy.`),
      ],
    },
  });
  expect(await project.command('plan', 'Add', 'invoices', '-o', 'new.md')).toContain(
    'Wrote new.md: 2 tasks, with a longest chain of 2',
  );
  const [first, second, third] = project.requests('/');
  expect(first).toMatchObject({ purpose: 'plan', text: expect.stringContaining('Add invoices') });
  expect(second?.results).toMatchObject([{ text: 'A project.' }, { text: expect.stringContaining('read-only') }]);
  expect(third?.news).toMatch(/refused your draft: .*a after b after a/);
  expect([project.read('new.md'), project.has('sneaky')]).toEqual([GOOD, false]);
});

test('a plan that is already written keeps its briefs word for word, and its file', async () => {
  const original =
    '# Speed up\n\nKeep the API.\n\n### Task 1: Cache\n\n- Run: `make bench`\n- [ ] Add ~~~~ a cache\n\n### Task 2: Index\n\nAdd an index.\n\n### Task 3: Tidy\n\nTidy up.\n';
  const [one, two, three] = parsePlan('old.md', Buffer.from(original)).tasks.map(({ id }) => id);
  const draft = (box: string) =>
    plan('true', `- [${box}] ${one}: Cache\n  - files: cache`, `- [ ] ${two}: Index\n  - files: index`);
  const project = await Project.create({
    files: { 'old.md': original },
    script: { '/': [says(draft('x')), says(draft(' '))] },
  });
  const { code, stdout, stderr } = await project.run(['plan', 'old.md']);
  const { tasks, context } = parsePlan('new.md', Buffer.from(stdout));

  expect([code, project.read('old.md'), context]).toEqual([0, original, expect.stringContaining('Keep the API.')]);
  expect(tasks.map(({ after, files, run }) => [after, files, run])).toEqual([
    [[], ['cache'], undefined],
    [[], ['index'], undefined],
  ]);
  expect(tasks[0]?.body).toContain('- Run: `make bench`\n- [ ] Add ~~~~ a cache');
  expect(project.requests('/')[1]?.news).toContain('is not as in the original');
  expect(stderr).toContain(`no task called ${three}`);
});

test('no file is overwritten, a missing one is no goal, and a draft that stays wrong is not written', async () => {
  const project = await Project.create({ plan: GOOD, server: { respond: () => says(CYCLE) } });
  for (const [args, reason] of [
    [['plan.md', '-o', 'plan.md'], 'never overwritten'],
    [['Goal', '-o', 'no/folder.md'], 'folder that is missing'],
    [['missing.md'], 'no such file'],
  ] as const) {
    expect(await project.run(['plan', ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(reason) });
  }
  expect(project.sessions()).toEqual([]);
  expect(await project.run(['plan', 'Goal', '-o', 'new.md'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('after 3 corrections'),
  });
  expect([project.has('new.md'), project.read('plan.md'), project.server.requests.length]).toEqual([false, GOOD, 4]);
});

test('a draft that was killed is resumed, checked and written', async () => {
  const project = await Project.create({ server: { respond: byTurn({ '/': [hangsOnce(says(CYCLE)), says(GOOD)] }) } });
  await project.kill(['plan', 'Goal', '-o', 'new.md'], () => project.request('/', 0));
  expect([(await project.resume()).code, project.read('new.md')]).toEqual([0, GOOD]);
});

test('the settings and fields that a draft leaves out are carried over', async () => {
  const original =
    '---\nverify: "echo make: all"\nprotect: ["*.lock"]\norder: sequential\n---\n- [ ] a: A\n  - timeout: 2m\n- [ ] b: B\n  - run: one\n  - run: two\n';
  const project = await Project.create({
    plan: original,
    script: { '/': [says('- [ ] a: A\n  - files: a\n- [ ] b: B')] },
  });
  const [before, after] = [original, await project.command('plan', 'plan.md')].map((source) =>
    parsePlan('plan.md', Buffer.from(source)),
  );
  expect(after?.settings).toEqual({ verify: 'echo make: all', protect: ['*.lock'] });
  expect(after?.tasks).toMatchObject([
    { timeoutSeconds: 120, files: ['a'] },
    { run: before?.tasks[1]?.run, after: [] },
  ]);
});
