import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { needs } from '../support/processes.ts';
import { KEY, Project, until } from '../support/project.ts';
import { bash, calls, does, edit, says, spawn } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';
import { inTerminal } from '../support/terminal.ts';

beforeEach((context) => needs('tmux', context));

test('output streams, folds around its failure and opens; diffs and code are whole, also after a resume', async () => {
  const code = `echo ${'one two three '.repeat(20)}end`;
  const project = await Project.create({
    files: {
      'notes.txt': 'kept\nlost\n',
      'many.txt': 'x\n1\n2\n3\n4\n5\n6\n7\n8\nx\n',
      key: `\x1b[31m${KEY}\x1b[0m\n${KEY.slice(0, -2)}`,
      'tests.sh': 'seq -f "ok %g" 100; echo "AssertionError: one is not two"; seq -f "ok %g" 101 200',
    },
    script: {
      '/': [
        {
          thinking: '**Testing**\n\nAt some length.',
          ...calls(
            edit({ command: 'create', path: 'notes.txt', file_text: 'kept\nfresh\n' }),
            edit({ command: 'str_replace', path: 'many.txt', old_str: 'x', new_str: 'y', replace_all: true }),
            edit({ command: 'insert', path: 'many.txt', insert_line: 5, insert_text: 'between\n' }),
            bash("apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: notes.txt\n*** End Patch\nEOF"),
            bash(`sh tests.sh; cat key; ${until('go')}; exit 1`),
          ),
        },
        calls(bash(`echo shell $((6 * 7)); ${until('on')}`, { shell: 'main' })),
        says(`Run:\n\n\`\`\`sh\n${code}\n\`\`\``),
      ],
    },
  });
  const ui = inTerminal(project, ['Test it.']);
  await ui.shows(/│ ok 200\n {2}│ \[redacted key\]\n─/);
  writeFiles(project.out, { go: '' });
  await ui.shows('│ shell 42');
  writeFiles(project.out, { on: '' });
  await ui.shows(`\n${code}\n`);
  const folded = [
    /Write notes\.txt \+1 -1 *\n {2}1 {3}kept\n {2}2 - lost\n {2}2 \+ fresh/,
    /Edit many\.txt \+2 -2[^]* 10 - x\n {2}10 \+ y/,
    /5 {3}4\n +6 \+ between/,
    /Delete notes\.txt -2 *\n {2}1 - kept\n {2}2 - fresh/,
    /98 more lines · Ctrl-O opens\n.*\n.*\n {2}│ AssertionError: one is not two/,
  ];
  for (const part of folded) expect(ui.screen()).toMatch(part);
  expect(ui.screen()).not.toMatch(/ok 50\n|At some length/);
  expect(JSON.stringify(project.requests('/')[2]!.body)).not.toMatch(/\blost\b/);

  ui.press('C-o');
  await ui.shows(/── Opened[^]*At some length[^]*│ ok 50\n/);
  ui.press('C-o');
  await ui.shows(/── Folded[^]*98 more lines/);
  await ui.enter(`!echo mine $((6 * 7)); ${until('mine')}`);
  await ui.shows('│ mine 42');
  ui.press('Escape');
  await ui.shows('Interrupted, and killed');
  await ui.enter('/quit');
  await ui.shows('exit 0');

  const dumb = inTerminal(project, ['resume'], { env: ['TERM=dumb'] });
  await dumb.shows('98 more lines · /open shows all');
  for (const part of folded.slice(0, -1)) expect(dumb.screen()).toMatch(part);
  await dumb.enter('/open');
  await dumb.shows('│ ok 50\n');
});

test("/diff shows staged, unstaged and new files, and in a child's view its worktree", async () => {
  const project = await Project.create({
    files: { 'a.txt': 'one\n', 'old.txt': 'moved\n', 'run.sh': '', 'gone.txt': 'bye\n', '.gitignore': '*.log\n' },
    script: {
      '/': [calls(spawn('child', { isolation: 'worktree' })), says('Started.')],
      '/child': [does(`echo theirs > child.txt; echo wrote $((6 * 7)); ${until('never')}`, 'Done.')],
    },
  });
  const { enter, shows, screen } = inTerminal(project, []);
  await enter('/diff');
  await shows('Nothing has changed');
  await enter('Go.');
  await project.request('/child', 0);

  writeFiles(project.dir, { 'a.txt': 'two\n' });
  project.git('add', 'a.txt');
  project.git('mv', 'old.txt', 'new.txt');
  project.git('rm', '-q', 'gone.txt');
  project.git('config', 'diff.noprefix', 'true');
  writeFiles(project.dir, { 'a.txt': 'three\n', 'é "b".txt': 'fresh', empty: '', 'c.bin': '\0', 'd.log': 'ignored' });
  chmodSync(join(project.dir, 'run.sh'), 0o755);
  await enter('/diff');
  await shows(/Staged[^]*1 - one\n +1 \+ two[^]*Not staged[^]*1 - two\n +1 \+ three[^]*New files[^]*1 \+ fresh/);
  const headings = ['gone.txt -1, deleted', 'new.txt was old.txt', 'run.sh mode 644 to 755', 'c.bin binary'];
  for (const heading of [...headings, 'empty created', 'é "b".txt +1']) expect(screen()).toContain(`● ${heading}`);
  expect(screen()).not.toContain('d.log');

  await enter('/tree child');
  await shows('│ wrote 42');
  await enter('/diff');
  await shows(/── \/child[^]*New files\n\n● child\.txt \+1, created\n +1 \+ theirs/);
  await enter(`!echo mine $((6 * 7)); ${until('mine')}`);
  await shows('│ mine 42');
  writeFiles(project.out, { mine: '' });
  await shows(/^! echo mine/m);
  await enter('/quit');
  await shows('exit 0');
});
