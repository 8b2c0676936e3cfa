import { expect, test } from 'vitest';
import { Git } from '../../src/git/git.ts';
import type { HostApi } from '../../src/hosts/protocol.ts';

function gitThatSays(stderr: string): Git {
  const api = { exec: async () => ({ exitCode: 128, stdout: '', stderr: `${stderr}\n` }) };
  return new Git(api as unknown as HostApi, '/project');
}

test.each([
  ['DiskFull', 'fatal: unable to write loose object file: No space left on device'],
  ['DiskFull', "fatal: update_ref failed for ref 'refs/heads/a': couldn't write '/project/.git/refs/heads/a.lock'"],
  ['GitFailed', "fatal: Unable to create '/project/.git/index.lock': File exists."],
  ['GitFailed', 'a hook says: No space left on device'],
])('the error is %s when git says: %s', async (code, stderr) => {
  await expect(gitThatSays(stderr).run(['commit'])).rejects.toMatchObject({ code });
});
