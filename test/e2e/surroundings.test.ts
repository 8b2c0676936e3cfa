import { expect, test } from 'vitest';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, report, says, spawn, wait } from '../support/replies.ts';

const files = { 'src/app.js': '', 'src/lib/util.js': '' };

test('the root is told the date, the system, the files and the state of git, once, and before the prompt', async () => {
  const project = await Project.create({
    files,
    sandbox: 'network = false',
    script: {
      '/': [calls(spawn('look', { role: 'explorer' }), wait()), says('Done.')],
      '/look': [calls(report())],
    },
  });
  project.write({ 'src/app.js': 'changed', 'new.txt': '' });
  const env = { TZ: 'Pacific/Kiritimati' };
  const today = () => new Date().toLocaleDateString('sv', { timeZone: env.TZ });
  const dates = [today()];
  await project.start(['-p', 'Go.'], { env }).ended;
  const [first, second] = project.requests('/');
  expect(first?.surroundings).toMatch(new RegExp(`Today is (${[...dates, today()].join('|')})`));
  expect(first?.surroundings).toMatch(/The system is (Linux|macOS) .* the shell is bash/);
  expect(first?.surroundings).toContain('./: src/(2) README.md\nsrc/: lib/(1) app.js\nsrc/lib/: util.js');
  expect(first?.surroundings).toMatch(/git: main\. .*\n M src\/app.js\n\?\? new.txt\nLast commits:\n\w{7} /);
  expect(first?.surroundings).toContain('200 turns');
  expect(first?.surroundings).not.toContain('sandbox');
  expect(first?.system).toContain('do not commit, push, or discard');
  expect(first?.system).not.toContain(dates[0]);
  expect(JSON.stringify(first?.body.messages)).toMatch(/<\/surroundings>.*"Go\."/);
  expect(second?.surroundings).not.toMatch(/system|git:|README/);

  const [child] = project.requests('/look');
  expect(child?.surroundings).toContain('can write only to $TMPDIR; they have no network');
  expect(child?.surroundings).not.toContain('git:');
});

test('a worker is told its branch, its base, the setup and its sandbox, and is warned once as its turns run out', async () => {
  const looks = ['a', 'b', 'c'].map((word) => calls(bash(`echo ${word}`)));
  const project = await Project.create({
    files,
    config: '[limits]\nturns = 5',
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a').replace('---\n', '---\nsetup: echo installed\n'),
    script: { '/a': [...looks, does('touch a')], '/b': [does('touch b')] },
  });
  const base = project.git('rev-parse', '--short=12', 'HEAD');
  const { code } = await project.orchestrate('--budget', '5');
  const requests = project.requests('/a');
  expect(code).toBe(0);
  expect(requests[0]?.text).toMatch(new RegExp(`Its branch is myco/.+, from ${base}: \`git diff ${base}\``));
  expect(project.requests('/b')[0]?.text).toContain('other tasks have changed a.');
  expect(requests[0]?.text).toContain('`echo installed` has already run');
  expect(requests[0]?.surroundings).toContain(`can write only to your folder, ${project.out}, `);
  expect(requests[0]?.surroundings).toContain('share with others has $5.00 left of $5.00');
  expect(requests.map(({ surroundings }) => /Turns left: \d/.exec(surroundings)?.[0])).toEqual([
    undefined,
    undefined,
    'Turns left: 3',
    undefined,
  ]);
});
