import { expect, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { plan, Project, until } from '../support/project.ts';
import { does, never } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

test('a terminal shows a live board, which gives way to the summary', async (context) => {
  needs('tmux', context);
  const project = await Project.create({
    plan: plan('true', `- [ ] a: ${'A long title. '.repeat(9)}`, '- [ ] b: B\n  - after: a'),
    script: { '/a': [{ ...does(until('go')), usage: { input: 100_000, output: 1000 } }], '/b': [does('true')] },
  });
  const { screen } = inTerminal(project, ['orchestrate', 'plan.md'], { columns: 60 });
  await expect.poll(screen).toMatch(/a +working +1 +[\d.]+s +101\.0k +\$0\.21.*\nb +pending/);
  writeFiles(project.out, { go: '' });
  await expect.poll(screen).toContain('exit 0');
  expect(screen().match(/TASK +STATE/g)).toHaveLength(1);
  expect(screen()).toMatch(/a +done[^]*b +done[^]*2 of 2 tasks done/);
});

test('a board taller than the terminal keeps to it, and Ctrl-C stops the run', async (context) => {
  needs('tmux', context);
  const tasks = Array.from({ length: 40 }, (_, index) => `- [ ] t${index}: Task`);
  const project = await Project.create({ plan: plan('true', ...tasks), server: { respond: never } });
  const { screen, press } = inTerminal(project, ['orchestrate', 'plan.md', '-j', '1'], { rows: 10 });
  await expect.poll(screen).toMatch(/t0 +working[^]*and 34 more; 0 of 40 done/);
  press('C-c');
  await expect.poll(screen).toContain('exit 130');
  expect(screen().match(/TASK +STATE/g)).toHaveLength(1);
});
