import { beforeEach, expect, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { plan, Project, until } from '../support/project.ts';
import { bash, calls, does, never, says, spawn, wait } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

beforeEach((context) => needs('tmux', context));

test('a plan on a terminal shows its workers, takes steering, and gives way to the summary', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B\n  - after: a'),
    script: {
      '/a': [{ ...calls(bash(until('go'))), usage: { input: 100_000, output: 1000 } }, does('touch a.txt')],
      '/b': [does('touch b.txt')],
    },
  });
  const { screen, shows, enter } = inTerminal(project, ['orchestrate', 'plan.md'], { columns: 60 });
  await shows(/a +act +\d+s +until[^]*tree 101\.0k \$0\.21/);
  await enter('Use cents.');
  await shows('Delivered to /a, /b.');
  writeFiles(project.out, { go: '' });
  await shows(/a +done[^]*b +done[^]*2 of 2 tasks done[^]*exit 0\nrestored/);
  expect(project.requests('/a')[1]!.news).toContain('Use cents.');
  expect(screen()).not.toContain('───');
});

test('a run that is taller than the terminal keeps to it, and Ctrl-C stops it', async () => {
  const tasks = Array.from({ length: 40 }, (_, index) => `- [ ] t${index}: Task`);
  const project = await Project.create({ plan: plan('true', ...tasks), server: { respond: never } });
  const { screen, shows, press } = inTerminal(project, ['orchestrate', 'plan.md', '-j', '1'], { rows: 10 });
  await shows(/t0 +think[^]*40 agents at work/);
  press('C-c');
  await shows('exit 130\nrestored');
  expect(screen()).not.toContain('agents at work');
});

test('attach steps into a grandchild and steers it, and leaving it leaves the run going', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A'),
    script: {
      '/a': [calls(spawn('deep'), wait()), does('touch a.txt')],
      '/a/deep': [
        { text: 'Half of this is all that arrives.', fault: 'stall' },
        calls(bash(until('go'))),
        says('Changed course.'),
      ],
    },
  });
  const run = project.orchestrate();
  await project.request('/a/deep', 0);
  const { shows, press, enter } = inTerminal(project, ['attach']);
  await shows('a/deep');
  press('C-t');
  await shows('3 agents');
  press('End', 'Enter');
  await shows(/── to \/a\/deep/);
  await shows(/Do deep\.[^]*Half of this/);
  await enter('/interrupt Use cents.');
  expect((await project.request('/a/deep', 1)).text).toContain('<mail from="user">\nUse cents.');
  await enter('And round once.');
  await shows('unread: And round once.');
  press('Escape');
  await shows('Back at the root');
  press('C-c');
  await shows(/goes on[^]*exit 0\nrestored/);

  writeFiles(project.out, { go: '' });
  expect((await run).code).toBe(0);
  expect(project.requests('/a/deep')[2]!.news).toContain('And round once.');
});

test('a terminal that has stopped reading holds up no agent', async () => {
  const chatty = (index: number) => ({ ...calls(bash(`echo ${index}`)), text: `Reply ${index}.\n\n`.repeat(2000) });
  const replies = [
    calls(bash(until('go'))),
    ...Array.from({ length: 12 }, (_, index) => chatty(index)),
    says('The end.'),
  ];
  const project = await Project.create({ script: { '/': replies } });
  const { shows, tmux } = inTerminal(project, ['Go.']);
  await shows('until');
  const server = Number(tmux('display-message', '-p', '#{pid}'));
  process.kill(server, 'SIGSTOP');
  try {
    writeFiles(project.out, { go: '' });
    await project.request('/', 13);
  } finally {
    process.kill(server, 'SIGCONT');
  }
  await shows('The end.');
});
