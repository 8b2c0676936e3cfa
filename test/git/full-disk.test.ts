import { expect, test } from 'vitest';
import { Git } from '../../src/git/git.ts';
import type { HostApi } from '../../src/hosts/protocol.ts';

function gitThatSays(stderr: string, ddSays = ''): Git {
  const api = {
    exec: async ({ argv }) => ({ exitCode: 128, stdout: '', stderr: argv[0] === 'git' ? `${stderr}\n` : ddSays }),
  };
  return new Git(api as unknown as HostApi, '/project');
}

test.each([
  ['DiskFull', 'fatal: unable to write loose object file: No space left on device'],
  ['DiskFull', "fatal: update_ref failed for ref 'refs/heads/a': couldn't write '/project/.git/refs/heads/a.lock'"],
  ['DiskFull', "error: unable to write file a.txt\nfatal: Could not reset index file to revision 'abc'."],
  ['GitFailed', 'error: gpg failed to sign the data\nfatal: failed to write commit object'],
  ['GitFailed', "fatal: Unable to create '/project/.git/index.lock': File exists."],
  ['GitFailed', 'a hook says: No space left on device'],
])('the error is %s when git says: %s', async (code, stderr) => {
  await expect(gitThatSays(stderr).run(['commit'])).rejects.toMatchObject({ code });
});

test('a write that fails for no stated cause is put down to the disk, if that is full', async () => {
  const git = gitThatSays('fatal: unable to write new index file', 'dd: No space left on device');
  await expect(git.run(['add'])).rejects.toMatchObject({ code: 'DiskFull' });
});
