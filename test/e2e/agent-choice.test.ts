import { expect, test } from 'vitest';
import { reports, run } from '../support/acp-agent/index.ts';
import { addAgent } from '../support/acp-agent/project.ts';
import { parseRun, Project } from '../support/project.ts';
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
