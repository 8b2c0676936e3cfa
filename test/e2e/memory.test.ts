import { expect, test } from 'vitest';
import { KEY, Project } from '../support/project.ts';
import { call, calls, says, spawn, wait } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

const add = (text: string, scope = 'project') => call('memory', { action: 'add', text, scope });
const shelves = async (project: Project) =>
  JSON.parse(await project.command('memory', '--json')) as { folder: string; notes: { text: string }[] }[];

test('no note is lost when the agents of three sessions write at once', async () => {
  let notes = 0;
  const children = Array.from({ length: 8 }, (_, index) => spawn(`c${index}`));
  const project = await Project.create({
    server: {
      respond: ({ agent, turn }) =>
        turn > 0
          ? says('Done.')
          : agent === '/'
            ? calls(...children, wait())
            : calls(...[1, 2, 3].map(() => add(`The same six words start each: ${notes++}`))),
    },
  });
  await Promise.all([project.prompt(), project.prompt(), project.prompt()]);
  expect(new Set((await shelves(project))[0]!.notes.map(({ text }) => text)).size).toBe(72);
});

test("a later session starts with the notes, a person's too, and another project only with the user's", async () => {
  const project = await Project.create({
    script: {
      '/': [
        calls(add(`Tests need ${KEY}.`), add('Likes tabs.', 'user')),
        says('Done.'),
        calls(call('memory', { action: 'remove', text: 'mine.md' }), call('memory', { action: 'read', text: 'need' })),
        says('Done.'),
        says('Elsewhere.'),
      ],
    },
  });
  await project.prompt();
  writeFiles((await shelves(project))[0]!.folder, { 'mine.md': 'Deploys need a ticket.', '../user/mine.md': 'Kept.' });
  await project.prompt();
  await project.run(['-p', 'Go.'], { cwd: project.out });
  const [, , later, read, elsewhere] = project.requests('/');
  expect(later!.text).toMatch(/Likes tabs\.[^]*a ticket\.[^]*Tests need \[redacted key\]/);
  expect(read!.results[1]!.text).toMatch(/^## project\/tests-need.*\n.*$/);
  expect(elsewhere!.text.match(/Kept|Likes tabs|need/g)).toEqual(['Kept', 'Likes tabs']);
});

test('turned off, it has no tool and tells nothing', async () => {
  const project = await Project.create({ config: 'memory.enabled = false', script: { '/': [says('Done.')] } });
  writeFiles(project.home, { 'memory/user/a.md': 'Likes tabs.' });
  await project.prompt();
  expect(JSON.stringify(project.requests('/')[0]!.body)).not.toMatch(/Likes tabs|"memory"/);
});

test('notes, skills and instructions are indexed without being registered', async () => {
  const files = {
    'AGENTS.md': 'Feed the walrus.',
    '.claude/skills/a/SKILL.md': 'Wash the walrus.',
    'other.md': 'Another walrus.',
  };
  const project = await Project.create({
    files,
    script: {
      '/': [calls(add('The walrus bites.'), call('search', { query: 'walrus', mode: 'indexed' })), says('Done.')],
    },
  });
  await project.prompt();
  for (const found of [
    project.requests('/')[1]!.results[1]!.text,
    await project.command('search', 'walrus', '--mode', 'indexed'),
  ])
    expect(found.match(/Feed|Wash|bites\.|Another/g)?.sort()).toEqual(['Feed', 'Wash', 'bites.']);
});
