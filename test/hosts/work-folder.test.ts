import { expect, test } from 'vitest';
import { localWorkFolder, workFolderOf } from '../../src/hosts/work-folder.ts';

test.each([
  ['the default home', '/home/me/.myco', '/home/me/code', '/home/me/myco-worktrees/abc'],
  ['a home with no dot folder', '/srv/myco', '/home/me/code', '/srv/myco/sessions/abc/work'],
  ['a home in the checkout', '/home/me/code/myco', '/home/me/code', '/home/me/myco-worktrees/abc'],
  ['a checkout that is the home folder', '/home/me/.myco', '/home/me', '/var/tmp/myco-worktrees-abc'],
])('where worktrees go with %s', (_, mycoHome, project, folder) => {
  expect(workFolderOf({ userHome: '/home/me', mycoHome, project }, `${mycoHome}/sessions/abc`)).toBe(folder);
});

test('worktrees go to /var/tmp if the home folder cannot be written', () => {
  const locations = {
    cwd: '/srv/code',
    project: '/srv/code',
    inGit: true,
    home: '/srv/.myco',
    userHome: '/no/such/home',
  };
  expect(localWorkFolder(locations, '/srv/.myco/sessions/abc')).toBe('/var/tmp/myco-worktrees-abc');
});
