import { expect, test } from 'vitest';
import { plan, Project, until } from '../support/project.ts';
import { bash, calls, does, report } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

test('tasks that name the same file never run at once, and one that fails does not skip the other', async () => {
  const alone = (then: string) => does(`mkdir "$OUT/alone" && ${until('c-ran')} && rmdir "$OUT/alone" && ${then}`);
  const project = await Project.create({
    plan: plan(
      'true',
      '- [ ] a: A\n  - files: src/**',
      '- [ ] b: B\n  - files: ./src/x.ts',
      '- [ ] c: C\n  - files: docs/x.md',
    ),
    script: {
      '/a': [{ calls: [alone('true').calls![0]!, report('No.', 'failed')] }],
      '/b': [alone('touch b')],
      '/c': [does('touch c "$OUT/c-ran"')],
    },
  });
  const { statuses, events } = await project.orchestrate();
  expect([statuses, project.has('b')]).toEqual([{ a: 'failed', b: 'done', c: 'done' }, true]);
  const order = events.flatMap((event) =>
    event.type === 'task.started' || event.type === 'task.ended' ? `${event.type} ${event.task}` : [],
  );
  expect(order.indexOf('task.started /b')).toBeGreaterThan(order.indexOf('task.ended /a'));
});

test('workers that are heading for a conflict are each shown the hunk, once, while they still work', async () => {
  const lines = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\n';
  const changes = (from: string, to: string, first = 'true') =>
    calls(bash(`sed s/${from}/${to}/ f > g; mv g f; ${first}; ${until('go')}`));
  const project = await Project.create({
    files: { f: lines },
    plan: plan('true', '- [ ] a: A', '- [ ] b: B', '- [ ] c: C'),
    script: {
      '/a': [changes('one', 'uno', 'git commit -qam own'), calls(report())],
      '/b': [changes('one', 'eins'), does('git checkout f; git status --porcelain > "$OUT/status"')],
      '/c': [changes('seven', 'siete'), calls(report())],
    },
  });
  const { printed, ended } = project.runInBackground(['orchestrate', 'plan.md']);
  await expect.poll(() => printed.stderr).toMatch(/\/[ab] and \/[ab] are heading for a conflict in f/);
  writeFiles(project.out, { go: '' });

  expect([(await ended).code, project.read('f'), project.sign('status')]).toEqual([
    0,
    lines.replace('one', 'uno').replace('seven', 'siete'),
    '',
  ]);
  const warnings = (agent: string) => project.requests(agent)[1]?.text.match(/<{7}[^>]*>{7} \S+/g);
  expect(warnings('/a')).toEqual(['<<<<<<< yours\nuno\n=======\neins\n>>>>>>> /b']);
  expect(warnings('/b')).toEqual(['<<<<<<< yours\neins\n=======\nuno\n>>>>>>> /a']);
  expect(warnings('/c')).toBeNull();
});
