import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { Project } from '../support/project.ts';
import { bash, calls, report, says, spawn, wait } from '../support/replies.ts';
import { writeFiles } from '../support/scratch.ts';

function link(folder: string, links: Record<string, string>): void {
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    symlinkSync(target, join(folder, name));
  }
}

const described = (words: string) => `---\ndescription: ${words}\n---\n${words}`;

test("links out of the project, devices and huge files are refused by name, while links within it and the user's own work", async () => {
  const project = await Project.create({
    script: { '/': [says('Hello.')] },
    files: { 'docs/rules.md': 'INSIDE rules\n@../private.md', 'docs/role.md': described('INSIDE role') },
  });
  const { out, dir, home } = project;
  writeFiles(out, {
    'private/key.md': described('PRIVATE'),
    'private/SKILL.md': described('PRIVATE'),
    'private/config.toml': 'PRIVATE = 1',
    'dotfiles/mine.md': described('DOTFILE role'),
  });
  link(home, { agents: join(out, 'dotfiles') });
  link(dir, {
    'AGENTS.md': 'docs/rules.md',
    'private.md': '../private/key.md',
    '.myco': '../private',
    '.mcp.json': '/dev/zero',
    '.claude/agents/inside.md': '../../docs/role.md',
    '.claude/agents/key.md': join(out, 'private/key.md'),
    '.claude/agents/more': join(out, 'private'),
    '.claude/skills/key': join(out, 'private'),
  });
  execFileSync('mkfifo', [join(dir, '.claude/agents/fifo.md')]);
  project.write({ '.claude/agents/huge.md': 'x'.repeat(2 ** 20 + 1) });

  const { code, stderr } = await project.run(['-p', 'Hi']);
  expect(code, stderr).toBe(0);
  const sent = JSON.stringify(project.requests('/')[0]!.body);
  for (const words of ['INSIDE rules', 'INSIDE role', 'DOTFILE role']) expect(sent).toContain(words);
  expect(sent + stderr).not.toContain('PRIVATE');
  for (const name of ['private.md', 'config.toml', '.mcp.json', 'agents/key.md', 'agents/more', 'key/SKILL.md'])
    expect(stderr).toMatch(new RegExp(`${name}.*: it leads out of`));
  expect(stderr).toMatch(/fifo\.md.*not a regular file/);
  expect(stderr).toMatch(/huge\.md.*over 1 MB/);
});

test("a project's instructions cannot bring in the secrets that lie in the user's checkout", async () => {
  const project = await Project.create({
    script: { '/': [says('Hello.')] },
    files: { 'AGENTS.md': 'Rules\n@.env\n@notes.md\n@.env.example', '.env.example': 'EXAMPLE=1' },
  });
  project.write({ '.env': 'TOKEN=PRIVATE' });
  project.git('remote', 'add', 'origin', 'https://me:PRIVATE@example.test/repo');
  link(project.dir, { 'notes.md': '.git/config' });

  const { code, stderr } = await project.run(['-p', 'Hi']);
  expect(code, stderr).toBe(0);
  const sent = JSON.stringify(project.requests('/')[0]!.body);
  expect(sent).toContain('EXAMPLE=1');
  expect(sent).not.toContain('PRIVATE');
  expect(stderr).toMatch(/imports \.env, which may hold secrets/);
  expect(stderr).toMatch(/notes\.md.*\.git\/config, which may hold secrets/);
});

test('a plan may be anywhere that the user names, but the project cannot lead to one outside, or include without end', async () => {
  const twice = (next: string) => `- [ ] a: A\n  - plan: ${next}\n- [ ] b: B\n  - plan: ${next}\n`;
  const project = await Project.create({
    files: {
      'outer.md': twice('../mine.md'),
      ...Object.fromEntries(Array.from({ length: 15 }, (_, level) => [`${level}.md`, twice(`${level + 1}.md`)])),
      '15.md': '- [ ] a: A',
    },
  });
  writeFiles(project.out, { 'mine.md': '- [ ] a: A' });
  link(project.dir, { 'linked.md': '../mine.md' });
  const dryRun = (plan: string) => project.run(['orchestrate', plan, '--dry-run']);
  expect((await dryRun('../mine.md')).code).toBe(0);
  for (const plan of ['linked.md', 'outer.md']) expect((await dryRun(plan)).stderr).toContain('it leads out of');
  expect((await dryRun('0.md')).stderr).toContain('may not exceed 1000 files');
});

test('the restrictions of a role that is written in quoted YAML hold in the built program', async () => {
  const project = await Project.create({
    files: { '.claude/agents/x.md': '---\nname: "judge"\ndisallowedTools: ["Bash", "Write"] # No changes.\n---\n' },
    script: {
      '/': [calls(spawn('a', { role: 'judge' }), wait()), says('Done.')],
      '/a': [calls(bash('echo changed > made.txt')), calls(report())],
    },
  });
  expect((await project.prompt()).code).toBe(0);
  expect(project.requests('/a')[1]!.results[0]).toMatchObject({
    isError: true,
    text: expect.stringMatching(/read-only/),
  });
});
