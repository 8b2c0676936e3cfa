import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repositoryAround } from '../../src/config/repository.ts';
import { scratch } from '../support/scratch.ts';

test.each([
  'mkdir .git',
  'git init -q && mkdir a/.git',
  'git init -q && git init -q a && echo junk > a/.git/HEAD',
  'git init -q && rm -r .git/objects',
  'git init -q && echo junk > a/.git',
  'git init -q && echo "gitdir: gone" > a/.git',
  'git init -q && mkfifo a/.git',
  'git init -q --separate-git-dir store a',
  'git init -q other && ln -s ../other/.git a/.git',
  'git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a && git worktree add -q --detach a/b',
  'git init -q ..',
])('a repository is found where git finds one, after %s', (script) => {
  const top = scratch({ 'top/.keep': '' });
  const [folder, start] = [join(top, 'top'), join(top, 'top/a/b')];
  const env = { PATH: process.env.PATH, GIT_CEILING_DIRECTORIES: top };
  execFileSync('sh', ['-c', `mkdir -p a/b && ${script}`], { cwd: folder, env });
  const { stdout } = spawnSync('git', ['rev-parse', '--show-toplevel'], { cwd: start, env, encoding: 'utf8' });
  expect(repositoryAround(start, env)).toBe(stdout.trim() || undefined);
});
