import { expect, test } from 'vitest';
import { gitWithoutHost } from '../../src/git/in-process-git.ts';
import { Project } from '../support/project.ts';

test("git with no host prints paths unquoted, keeps the user's own `-c` settings, and reads more than a host would", async () => {
  const project = await Project.create({ files: { 'é.txt': 'x'.repeat(25 * 1024 * 1024) } });
  const git = gitWithoutHost(project.dir, { ...project.env, GIT_CONFIG_PARAMETERS: "'my.key=kept'" });
  expect(await git.run(['ls-files', 'é.txt'])).toBe('é.txt');
  expect(await git.query(['config', 'my.key'])).toBe('kept');
  expect((await git.run(['show', 'HEAD:é.txt'])).length).toBe(25 * 1024 * 1024);
});
