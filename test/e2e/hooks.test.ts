import { expect, test } from 'vitest';
import { KEY, plan, Project } from '../support/project.ts';
import { bash, call, calls, does, edit, report, says } from '../support/replies.ts';

const hook = (event: string, command: string, more = '') =>
  `[[hooks.${event}]]\ncommand = ${JSON.stringify(command)}\n${more}\n`;

test('each hook gets its event as JSON, with no key, and what the first prints reaches the workers', async () => {
  const events = ['session_start', 'before_tool', 'after_tool', 'agent_end', 'task_end'];
  const project = await Project.create({
    config: events
      .map((event) =>
        hook(
          event,
          'cat >> "$OUT/log"; echo "Said in $(basename "$PWD")$LAB_KEY."',
          event.endsWith('tool') ? 'tools = ["bash"]' : '',
        ),
      )
      .join(''),
    plan: plan('true', '- [ ] a: A'),
    script: { '/a': [calls(bash(`echo ${KEY} | tee a.txt`)), calls(report())] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/a')[0]!.text).toContain('Said in my project.');
  expect(
    project
      .sign('log')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toMatchObject([
    { event: 'session_start', resumed: false, project: project.dir },
    { event: 'before_tool', agent: '/a', tool: 'bash', input: { command: 'echo [redacted key] | tee a.txt' } },
    { event: 'after_tool', output: expect.stringContaining('[redacted key]'), isError: false },
    { event: 'agent_end', agent: '/a', status: 'done', summary: 'Did it.' },
    { event: 'task_end', task: '/a', status: 'done', commit: expect.any(String) },
  ]);
});

test.for([
  ['echo "Not on Fridays." >&2; exit 2', /objects: Not on Fridays\./],
  [`echo '{"decision": "block", "reason": "Not today."}'`, /objects: Not today\./],
  ['no-such-guard', /not found/],
  ['sleep 600', /timed out after 1 s/],
] as const)('before a tool, `%s` blocks it, and the model sees why', async ([command, reason]) => {
  const project = await Project.create({
    config: hook('before_tool', command, `timeout_seconds = ${command.startsWith('sleep') ? 1 : 60}`),
    script: { '/': [calls(bash('touch ran')), says('Done.')] },
  });
  await project.prompt();
  expect(project.requests('/')[1]!.results).toMatchObject([{ isError: true, text: expect.stringMatching(reason) }]);
  expect(project.has('ran')).toBe(false);
});

test('after a tool, a hook can object to what it did', async () => {
  const project = await Project.create({
    config: hook('after_tool', '! grep -n TODO a.txt', 'tools = ["str_*"]'),
    script: {
      '/': [calls(edit({ command: 'create', path: 'a.txt', file_text: 'TODO' }), bash('true')), says('Done.')],
    },
  });
  await project.prompt();
  expect(project.requests('/')[1]!.results).toMatchObject([
    { isError: true, text: expect.stringContaining('objects: 1:TODO') },
    { isError: false },
  ]);
});

test('a hook sends an agent back until it is content, but not for ever', async () => {
  const project = await Project.create({
    config: hook('agent_end', 'grep -q Mended || { echo "Mend it."; exit 1; }'),
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    server: {
      respond: ({ agent, news }) =>
        agent === '/a' && news.includes('Mend it.') ? does('touch a.txt', 'Mended.') : calls(report()),
    },
  });
  const { statuses, task } = await project.orchestrate();
  expect(statuses).toEqual({ a: 'done', b: 'failed' });
  expect([project.has('a.txt'), project.requests('/b').length, task('b').error?.message]).toEqual([
    true,
    4,
    expect.stringContaining('Mend it.'),
  ]);
});

test('a hook for bash sees what is written to a job, and one after a tool sees its failures', async () => {
  const project = await Project.create({
    config:
      hook('before_tool', '! grep -q forbidden', 'tools = ["bash"]') +
      hook('after_tool', 'cat >> "$OUT/log"', 'tools = ["str_*"]'),
    script: {
      '/': [
        calls(bash('sh', { background: true })),
        calls(
          call('job', { id: 'job-1', action: 'write', input: 'touch forbidden\n' }),
          edit({ command: 'view', path: 'none' }),
        ),
        calls(call('job', { id: 'job-1', action: 'stop' })),
        says('Done.'),
      ],
    },
  });
  await project.prompt();
  expect([project.has('forbidden'), JSON.parse(project.sign('log')).isError]).toEqual([false, true]);
});
