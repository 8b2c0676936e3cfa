import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { startEditor } from '../support/editor.ts';
import { needs } from '../support/processes.ts';
import { plan, Project } from '../support/project.ts';
import { bash, call, calls, edit, says, wait } from '../support/replies.ts';
import { inTerminal } from '../support/terminal.ts';

beforeEach((context) => {
  needs('tmux', context);
  needs('bwrap', context);
});

const unconfined = (command: string) => calls(call('bash', { command, unconfined: true, reason: 'It is outside.' }));

test('the root commits freely, and leaves the sandbox only as far as the user allows', async () => {
  const project = await Project.create({
    sandbox: '',
    config: '[approvals]\ntimeout_seconds = 0.01\ndenied_commands = ["npm publish"]',
    script: {
      '/': [
        calls(bash('touch a && git add a && git commit -m A; touch ~/one'), bash('env npm publish')),
        unconfined('touch ~/one'),
        unconfined('touch ~/two'),
        unconfined('touch ~/three'),
        unconfined('touch ~/four; mkdir ~/five'),
        unconfined('mkdir ~/six'),
        says('That is all.'),
      ],
    },
  });
  const { press, shows, enter } = inTerminal(project, ['Go.']);
  await shows(/outside the sandbox:\s+\| touch ~\/one\s+Its reason: It is outside[^]*Ctrl-A always allows `touch`/);
  expect(project.requests('/')[1]?.results.map(({ text }) => text)).toEqual([
    expect.stringContaining('`unconfined: true`'),
    expect.stringContaining('"npm publish" in approvals.denied_commands'),
  ]);
  expect([project.git('log', '-1', '--format=%s'), project.has('../one')]).toEqual(['A', false]);
  press('C-y');
  await shows('The root agent asks: touch ~/two');
  press('C-a');
  await shows('asks: touch ~/four');
  await enter('Leave those.');
  await shows('asks: mkdir ~/six');
  expect(project.requests('/')[5]?.news).toContain('Their reason: Leave those.');
  await project.command('approve', '4', '--always');
  await shows('That is all.');
  await enter('/permissions');
  await shows(/Refused: "npm publish"[^]*:\s+touch,\s+mkdir/);
  await enter('!touch ~/own');
  await expect.poll(() => project.has('../own')).toBe(true);
  const made = ['one', 'two', 'three', 'four', 'five', 'six'].filter((name) => project.has(`../${name}`));
  expect(made).toEqual(['one', 'two', 'three', 'six']);
});

test('a refused write to settings is explained as that, however it is made', async () => {
  const writes = [
    bash('touch .myco/config.toml; echo $?'),
    bash('touch .envrc'),
    edit({ command: 'create', path: '.codex/config.toml', file_text: '' }),
    bash('touch .git/hooks/pre-commit; echo $?'),
  ];
  const project = await Project.create({
    files: { '.envrc': '' },
    script: { '/': [calls(...writes), says('That is all.')] },
  });
  await inTerminal(project, ['Go.']).shows('That is all.');
  expect(project.requests('/')[1]!.results.map(({ text }) => text)).toEqual(
    ['the settings', 'the settings', 'the settings', "git's config"].map((kept) =>
      expect.stringContaining(`The sandbox keeps ${kept}`),
    ),
  );
});

test('a chat in a subfolder searches as git ignores, and keeps what a rule denies from the search', async () => {
  const settings = JSON.stringify({ permissions: { deny: ['Read(**/*.key)'] } });
  const project = await Project.create({
    files: { '.gitignore': 'ignored\n', 'app/a': 'word', 'app/tracked.key': 'word', '.claude/settings.json': settings },
    script: { '/': [calls(call('search', { query: 'word' }), bash('grep -l word *')), says('That is all.')] },
  });
  project.write({ 'app/ignored': 'word', 'app/new.key': 'word' });
  await inTerminal(project, ['Go.'], { env: ['-C', 'app'] }).shows('That is all.');
  const [found, read] = project.requests('/')[1]!.results.map(({ text }) => text);
  expect([found, read]).toEqual([expect.stringMatching(/^a\b/), expect.stringContaining('new.key: Permission denied')]);
  expect(found).not.toMatch(/ignored|key/);
});

test('uncommitted work is not destroyed unasked, an edit is asked about as a diff, and a landing runs no hook', async () => {
  const project = await Project.create({
    config: '[approvals]\nask = ["Edit", "Bsah(*)"]\nallowed_commands = ["touch", "rm", "true"]',
    files: { clean: '', 'work.txt': 'old\n', 'hooks/post-merge': '#!/bin/sh\ntouch "$OUT/hooked"\n' },
    plan: plan('true', '- [ ] a: A\n  - run: touch landed'),
    script: {
      '/': [
        calls(bash('touch scratch'), edit({ command: 'view', path: 'work.txt' })),
        calls(bash('rm clean scratch')),
        calls(bash('rm *.txt')),
        calls(edit({ command: 'create', path: 'work.txt', file_text: 'new\n' })),
        calls(call('orchestrate', { plan: 'plan.md' }), wait()),
        says('That is all.'),
      ],
    },
  });
  chmodSync(join(project.dir, 'hooks/post-merge'), 0o755);
  project.git('config', 'core.hooksPath', 'hooks');
  project.write({ 'work.txt': 'mine\n' });
  const { shows, enter } = inTerminal(project, ['Go.']);
  await shows(/"Bsah\(\*\)"[^]*it may destroy uncommitted work in work.txt:\s+\| rm \*.txt/);
  await enter('/deny');
  await shows(/Edit is in approvals.ask:\s+create work.txt.*\s+1 - mine\s+1 \+ new/);
  await enter('/deny');
  await shows('That is all.');
  const present = ['clean', 'scratch', 'landed', '../hooked'].filter((name) => project.has(name));
  expect([project.read('work.txt'), present]).toEqual(['mine\n', ['landed']]);
});

test('an editor can allow a start for good, and a message declines what waits', async () => {
  const project = await Project.create({
    sandbox: '',
    script: { '/': [...['touch ~/a', 'touch ~/b', 'mkdir ~/c'].map(unconfined), says('Done.')] },
  });
  const editor = await startEditor(project);
  const session = await editor.open();
  const turn = session.prompt('Go.');
  (await editor.question(0)).choose('allow_always');
  await editor.question(1);
  await Promise.all([session.prompt('No folder.'), turn]);
  expect(['a', 'b', 'c'].filter((name) => project.has(`../${name}`))).toEqual(['a', 'b']);
  expect(project.requests('/')[3]?.news).toContain('Their reason: No folder.');
  await editor.quit();
});
