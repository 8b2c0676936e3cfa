import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { plan, Project } from '../support/project.ts';
import { bash, calls, does, edit, says } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

test("an agent starts with the user's instructions and each folder's down to its own, and hears of deeper ones and changes once", async () => {
  const project = await Project.create({
    files: {
      'AGENTS.md': 'Rule of the root.',
      'GEMINI.md': 'Shadowed.',
      'app/CLAUDE.md': '\ufeffRule of the app.\r\n@style.md\r\n',
      'app/style.md': 'Imported rule.',
      'app/db/.cursorrules': 'Rule of the db.',
      'app/db/a.sql': '',
      'app/ui/AGENTS.md': Buffer.from('\ufeffRule of the ui.', 'utf16le'),
      'other/AGENTS.md': 'Irrelevant.',
    },
    script: {
      '/': [
        calls(edit({ command: 'view', path: 'db/a.sql' })),
        calls(bash('ls ui db')),
        calls(bash('echo "New rule." > ../AGENTS.md; rm db/.cursorrules')),
        calls(bash('true')),
        says('Done.'),
      ],
    },
  });
  writeFiles(project.out, {
    '.claude/CLAUDE.md': '@more.md',
    '.claude/more.md': '@~/rule.md',
    'rule.md': 'Rule of the user.',
  });
  symlinkSync(join(project.out, '.claude/CLAUDE.md'), join(project.home, 'AGENTS.md'));
  expect((await project.run(['-p', 'Go.'], { cwd: join(project.dir, 'app') })).code).toBe(0);
  const news = project.requests('/').map((request) => request.news);
  expect(news[0]).toMatch(/of the user\.[^]*of the root\.[^]*of the app\.\s+Imported rule\.[^]*Go\.$/);
  expect(news.map((words) => words.match(/ule of the \w+|New rule|Shadowed|Irrelevant|are gone/g)?.slice(-2))).toEqual([
    ['ule of the root', 'ule of the app'],
    ['ule of the db'],
    ['ule of the ui'],
    ['New rule', 'are gone'],
    undefined,
  ]);
});

test('workers share them byte for byte, committed or not, and a link out of the project is not followed', async () => {
  const project = await Project.create({
    plan: plan('true', '- [ ] a: A', '- [ ] b: B'),
    server: { respond: ({ agent }) => does(`touch .${agent}`) },
  });
  writeFiles(project.out, { secret: 'A secret.' });
  symlinkSync(join(project.out, 'secret'), join(project.dir, 'AGENTS.md'));
  project.commit({});
  project.write({ 'CLAUDE.md': `Not committed.\n@${join(project.out, 'secret')}` });
  expect((await project.orchestrate()).code).toBe(0);
  const [a, b] = ['/a', '/b'].map((agent) => project.requests(agent)[0]!.text.split('You are /')[0]);
  expect(a).toBe(b);
  expect(a).toContain('Not committed.');
  expect(a).not.toContain('A secret.');
});

test('a huge file is cut, with a word to the model and the user, and instructions outlast a compaction', async () => {
  const project = await Project.create({
    config: '[models."lab/claude-sonnet-5-6"]\ncontext_window = 16000\nmax_output_tokens = 2000',
    files: { 'AGENTS.md': `First rule.\n${'A rule. '.repeat(50_000)}` },
    server: {
      contextWindow: 16_000,
      respond: ({ purpose, text }) =>
        purpose === 'compact' || text.includes('been compacted') ? says('Done.') : calls(bash('seq 2000')),
    },
  });
  writeFiles(project.home, { 'AGENTS.md': 'A short rule.' });
  expect(await project.run(['-p', 'Go.'])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('AGENTS.md: too long'),
  });
  for (const at of [0, -1])
    expect(
      project
        .requests('/')
        .at(at)!
        .text.match(/A short rule|First rule|is cut after/g),
    ).toEqual(['A short rule', 'First rule', 'is cut after']);
});

test('a worker on another host gets those of its own worktree there', async () => {
  const project = await Project.create({
    config: '[hosts.box]\ncommand = ["env"]',
    files: { 'AGENTS.md': 'Rule of the root.', 'db/AGENTS.md': 'Rule of the db.' },
    plan: plan('true', '- [ ] a: A\n  - host: box'),
    script: { '/a': [calls(bash('echo "Only there." >> db/AGENTS.md')), does('true')] },
  });
  expect((await project.orchestrate()).code).toBe(0);
  expect(project.requests('/a').map(({ news }) => /Rule.*(\n?Only there)?/.exec(news)?.[0])).toEqual([
    'Rule of the root.',
    'Rule of the db.Only there.',
  ]);
});
