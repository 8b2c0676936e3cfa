import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Project } from '../support/project.ts';

const GOOD = '- [ ] a: A\n';

async function expectRefusal(project: Project, args: string[], code: string, message: RegExp, env = {}) {
  const { code: exitCode, stdout, stderr } = await project.run([...args, '--json'], { env });
  expect(JSON.parse(stdout)).toMatchObject({
    type: 'error',
    code,
    message: expect.any(String),
    hint: expect.any(String),
  });
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect([exitCode, project.sessions(), project.server.requests]).toEqual([2, [], []]);
}

test.each([
  ['a cycle', '- [ ] a: A\n  - after: b\n- [ ] b: B\n  - after: a', /plan\.md:1: .*a after b after a/],
  ['an unknown after', '- [ ] a: A\n  - after: z', /plan\.md:2: .*"z"/],
  ['an empty plan', '# Nothing yet', /plan\.md:1: .*no tasks/],
  ['a missing file', undefined, /plan\.md: there is no such file/],
  ["a task's unknown model", `\n${GOOD}  - model: nope/x`, /plan\.md:2: .*no provider called "nope"/],
  ['a copy from outside', `---\ncopy: [../secret]\n---\n${GOOD}`, /outside the repository/],
])('%s is exit 2, before anything starts', async (_, plan, message) => {
  const project = await Project.create({ plan });
  await expectRefusal(project, ['orchestrate', 'plan.md'], 'PlanInvalid', message);
  expect(project.branches()).toEqual(['main']);
});

test.each([
  [['orchestrate', 'plan.md', '-j', '0'], 'UsageInvalid', /whole number/],
  [['orchestrate', 'plan.md', '--only', 'z'], 'UsageInvalid', /"z", which is not a task/],
  [['orchestrate', 'plan.md', '--isolation', 'none', '--no-merge'], 'UsageInvalid', /needs worktrees/],
  [['orchestrat', 'plan.md'], 'UsageInvalid', /no command "orchestrat"/],
  [['-p', ' '], 'UsageInvalid', /prompt: it is empty/],
  [['-p', 'Hi', '--model', 'coder'], 'ConfigInvalid', /PROVIDER\/ID/],
  [['-p', 'Hi', '--model', 'openai/gpt-6-luna'], 'ConfigInvalid', /OPENAI_API_KEY is not set/],
  [['-p', 'Hi', '--model', 'script/none.json'], 'ConfigInvalid', /none\.json cannot be used/],
  [['tree'], 'SessionNotFound', /No session/],
])('%j is %s', async (args, code, message) => {
  await expectRefusal(await Project.create({ plan: GOOD }), args, code, message);
});

test('with no model and no key, it says what to set', async () => {
  const project = await Project.create();
  rmSync(join(project.home, 'config.toml'));
  await expectRefusal(
    project,
    ['-p', 'Hi'],
    'ConfigInvalid',
    /ANTHROPIC_API_KEY, OPENAI_API_KEY, XAI_API_KEY, OPENROUTER_API_KEY/,
  );
});

test('a repository that work could not land in is refused with the fix', async () => {
  const project = await Project.create({ plan: GOOD });
  project.git('bisect', 'start');
  await expectRefusal(project, ['orchestrate', 'plan.md'], 'RepositoryUnfit', /middle of a bisect/);
  project.git('branch', 'myco');
  await expectRefusal(project, ['orchestrate', 'plan.md'], 'RepositoryUnfit', /git branch -m myco/);
  project.git('config', '--unset', 'user.email');
  project.git('config', 'user.useConfigOnly', 'true');
  await expectRefusal(project, ['orchestrate', 'plan.md'], 'RepositoryUnfit', /git config --global user\.email/);
  project.git('switch', '--orphan', 'unborn');
  await expectRefusal(project, ['orchestrate', 'plan.md'], 'RepositoryUnfit', /no commits yet/);
});
