/* A session outlives a shard and a host. crashes.test.ts has the other ways and moments in which they fail. */
import { expect, test } from 'vitest';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, report } from '../support/replies.ts';
import { ENDLESS_COMMAND, runWithSaboteur, signalHost } from '../support/sabotage.ts';

test('a reply that was recorded is acted on after a restart, approvals and all, and never requested again', async () => {
  const project = await Project.create({
    config: '[approvals]\nask = ["bash"]\nallowed_commands = ["touch"]',
    plan: plan('true', '- [ ] a: A'),
    script: {
      '/a': [
        { text: 'FATAL', ...calls(bash('touch allowed'), bash('mkdir denied')) },
        { text: 'FATAL', ...calls(report('FATAL, but done.')) },
      ],
    },
  });
  const { task, result } = await runWithSaboteur(project, ['orchestrate', 'plan.md']);
  expect([task('a').summary, project.has('allowed'), project.requests('/a').length]).toEqual([
    'FATAL, but done.',
    true,
    2,
  ]);
  expect([result.denials.length, (await project.tree()).agents[1]?.restarts]).toEqual([1, 2]);
});

test('a gate that loses its host runs again on the next, and tree says why', async () => {
  const project = await Project.create({
    plan: `- [ ] a: A\n  - verify: mkdir "$OUT/first" || exit 0; ${ENDLESS_COMMAND}`,
    script: { '/a': [does('touch a')] },
  });
  const run = project.orchestrate('--attempts', '1');
  await signalHost(project, 'SIGKILL');
  expect((await run).code).toBe(0);
  expect(await project.command('tree')).toContain('Host local: idle [restarts: 1]. The local host stopped');
});
