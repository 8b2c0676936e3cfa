import { expect, test } from 'vitest';
import { SAMPLES } from '../plan/samples.ts';
import { Project } from '../support/project.ts';
import { does } from '../support/replies.ts';

const DRY_RUN = ['orchestrate', 'plan.md', '--dry-run'];

test('a spec-kit plan runs in its order, leaves the manual task, and has its boxes ticked', async () => {
  const ids = ['T002', 'T003', 'T004', 'T005', 'LINT-001', 'T007', 'T008', 'T010'];
  const script = Object.fromEntries(
    ids.map((id) => [`/${id}`, [does(`ls | grep -E '^(T|LINT)' | grep -vx ${id} > ${id}; true`)]]),
  );
  const project = await Project.create({ plan: SAMPLES['spec-kit'], script });
  const { code } = await project.orchestrate('--verify', 'true');

  expect([code, project.merged().sort()]).toEqual([0, ids.toSorted()]);
  expect(project.read('T010').trim().split('\n').sort()).toEqual(ids.slice(0, -1).sort());
  expect(project.read('plan.md')).toBe(
    ids.reduce<string>((text, id) => text.replace(`[ ] ${id}`, `[x] ${id}`), SAMPLES['spec-kit']),
  );
});

test('a plan with no marks runs, and is left as it was', async () => {
  const script = { '/step-1': [does('touch a')], '/step-2': [does('cp a b')] };
  const project = await Project.create({ plan: SAMPLES['plan-mode'], script });
  const { code, stderr } = await project.run(['orchestrate', 'plan.md']);
  expect([code, project.has('b'), project.read('plan.md')]).toEqual([0, true, SAMPLES['plan-mode']]);
  expect(stderr).toContain('a second run would repeat');
  expect(stderr).not.toContain('yourself');
});

test('a dry run explains the plan, and suggests a gate', async () => {
  const files = { 'package.json': '{"scripts": {"test": "vitest"}}', 'pnpm-lock.yaml': '' };
  const project = await Project.create({ plan: SAMPLES['spec-kit'], files });
  const { stdout, stderr } = await project.run(DRY_RUN);
  for (const line of [
    'Dialect: spec-kit. 10 tasks: 8 to run, 1 done, 1 set aside.',
    '  T007 after T002, T003: declared on line 22',
    '  T009: manual',
    '  2: T004, T005, T007',
    '  T002 → T004 → LINT-001 → T008 → T010',
    '  T004, T005: src/packet.py',
    '  line 45: The suite is green (a check, not a task)',
  ]) {
    expect(stdout.split('\n')).toContain(line);
  }
  expect(stderr).toMatch(/no gate.*--verify "pnpm test"/);
  expect((await project.run([...DRY_RUN, '--verify', 'make'])).stderr).not.toContain('no gate');
});

test("a dry run counts the config's gate, and survives a broken config", async () => {
  const project = await Project.create({
    plan: '- [ ] A',
    files: { '.myco/config.toml': '[orchestrate]\nverify = "make"' },
  });
  await project.command('trust');
  expect(await project.run(DRY_RUN)).toMatchObject({ stdout: expect.stringContaining('Gate: make'), stderr: '' });
  project.write({ '.myco/config.toml': '[' });
  expect(await project.run(DRY_RUN)).toMatchObject({ code: 0, stderr: expect.stringContaining('no gate') });
});

test('the text of a plan stays text in a diagram', async () => {
  const project = await Project.create({ plan: '- [x] end: "]-->x<b>`\u001b[2J\n- [ ] b: B\n  - after: end' });
  const { stdout } = await project.run([...DRY_RUN, '--format', 'mermaid']);
  expect(stdout.split('\n').slice(0, 4)).toEqual([
    'flowchart TD',
    '  t1["end: #34;#93;--#62;x#60;b#62;#96;"]:::done',
    '  t2["b: B"]:::critical',
    '  t1 --> t2',
  ]);
  expect((await project.run(['orchestrate', 'plan.md', '--format', 'mermaid'])).code).toBe(2);
});

test('the stories of a prd.json land in order, and pass', async () => {
  const story = (id: string, priority: number) => ({ id, title: `Make ${id}`, priority, passes: false });
  const prd = JSON.stringify({ userStories: [story('b', 2), story('a', 1)] }, null, 2);
  const script = { '/a': [does('touch a')], '/b': [does('cp a b')] };
  const project = await Project.create({ files: { 'prd.json': prd }, script });
  await project.command('orchestrate', 'prd.json');
  expect([project.merged(), project.read('prd.json')]).toEqual([['a', 'b'], prd.replaceAll('false', 'true')]);
});

test('a guessed order is said by the dry run, which shows plain bullets too, and by the run', async () => {
  const script = { '/create-the-project': [does('touch a')], '/add-its-logo': [does('cp a b')] };
  const project = await Project.create({ plan: '- [ ] Create the project\n- [ ] Add its logo\n- Buy milk\n', script });
  const [dry, real] = [await project.run(DRY_RUN), await project.run(['orchestrate', 'plan.md'])];
  expect(dry.stdout).toContain('line 3: Buy milk');
  for (const { stderr } of [dry, real]) expect(stderr).toContain('the order was guessed');
  expect(project.has('b')).toBe(true);
});
