import { expect, test } from 'vitest';
import { reports, run } from '../support/acp-agent/index.ts';
import { addAgent } from '../support/acp-agent/project.ts';
import { mark } from '../support/marks.ts';
import { parseRun, plan, Project, until } from '../support/project.ts';
import { call, calls, says, wait } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const PLAN = `---
verify: "true"
agent: writer
review: judge
---
- [ ] a: Write a
- [ ] b: Write b
  - after: a
`;

test('with no key, a plan is done and reviewed by the agents that it names, and retried by another', async () => {
  const project = await Project.create({ plan: PLAN });
  writeFiles(project.home, { 'config.toml': '[hosts.far]\ncommand = ["env"]\n' });
  const writes = (name: string) => [[run(`echo ${name} > ${name}.txt`), reports()]];
  addAgent(project, 'writer', { tasks: { a: writes('a'), b: [[reports('I cannot.', 'failed')]] } });
  addAgent(project, 'judge', { tasks: { '*': [[reports('It is sound.')]] } });
  addAgent(project, 'spare', { tasks: { b: writes('b') } });

  expect((await project.orchestrate()).result.tasks).toMatchObject([{ status: 'done' }, { status: 'failed' }]);
  const { result } = parseRun(await project.run(['retry', '--agent', 'spare', '--json']));
  expect(result).toMatchObject({ status: 'done', landed: true });
  expect(project.read('b.txt')).toBe('b\n');
  expect(project.read('plan.md')).toBe(PLAN.replaceAll('[ ]', '[x]'));
  const models = (await project.tree()).agents.flatMap(({ model }) => model ?? []);
  expect(new Set(models)).toEqual(new Set(['agent/writer', 'agent/judge', 'agent/spare']));

  expect((await project.run(['doctor'])).stdout).toMatch(/ok +agent writer on far/);
});

test("the config's agent drafts a plan, with no key", async () => {
  const project = await Project.create();
  writeFiles(project.home, { 'config.toml': '[orchestrate]\nagent = "planner"\n' });
  addAgent(project, 'planner', { tasks: { root: [[{ do: 'say', text: '- [ ] a: Write a\n' }]] } });
  const { result } = parseRun(await project.run(['plan', 'Write a', '--json']));
  expect(result).toMatchObject({ status: 'done', text: '- [ ] a: Write a' });
});

test('a resume can choose another agent, and so can an edit of the running plan', async () => {
  const project = await Project.create({ plan: plan('true', '- [ ] a: Write a') });
  addAgent(project, 'first', { tasks: { a: [[run(`touch half; ${mark('begun')}; sleep 600`)]] } });
  const second = addAgent(project, 'second', {
    tasks: { a: [[run(`${mark('resumed')}; ${until('edited')}`), reports()]] },
  });
  addAgent(project, 'third', { tasks: { b: [[run('touch b'), reports()]] } });
  await project.kill(['orchestrate', 'plan.md', '--agent', 'first'], () => project.marked('begun'));

  const running = project.resume('--agent', 'second');
  await project.marked('resumed');
  project.write({ 'plan.md': plan('true', '- [ ] a: Write a', '- [ ] b: Write b\n  - agent: third'), '../edited': '' });
  expect([(await running).statuses, project.has('half'), project.has('b')]).toEqual([
    { a: 'done', b: 'done' },
    true,
    true,
  ]);
  expect(second.prompts('a')[0]).toContain('Write a');
});

test("a plan that the root starts can name an agent, and so can the user's role, but not the project's", async () => {
  const role = (model: string) => `---\nmodel: ${model}\n---\nWork.`;
  const project = await Project.create({
    plan: plan('true', '- [ ] a: Write a\n  - agent: mine', '- [ ] b: Write b\n  - role: scribe'),
    files: { '.claude/agents/scribe.md': role('agent/theirs'), '.myco/agents/scribe.md': role('theirs') },
    script: { '/': [calls(call('orchestrate', { plan: 'plan.md' }), wait()), says('Done.')] },
  });
  writeFiles(project.home, { 'agents/scribe.md': role('agent/mine') });
  addAgent(project, 'mine', { tasks: { '*': [[run('touch "$MYCO_TASK"'), reports()]] } });
  addAgent(project, 'theirs', { tasks: { '*': [[reports('I was not chosen by the user.', 'failed')]] } });
  const { stdout, stderr } = await project.prompt();
  expect([project.has('a'), project.has('b')], stdout).toEqual([true, true]);
  expect(stdout + stderr).toContain('may name an external agent');
});
