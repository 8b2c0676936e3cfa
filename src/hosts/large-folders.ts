import type { HostApi } from './protocol.ts';

const TIMEOUT_SECONDS = 1800;

/** Removes a folder such as a checkout. `rm` is four times as fast as Node, which then removes the read-only parts that `rm` left. */
export async function removeLargeFolder(api: HostApi, path: string): Promise<void> {
  if ((await api.changedAt({ path })) === null) return;
  await api.exec({ argv: ['rm', '-rf', '--', path], cwd: '/', leavesNoProcess: true, timeoutSeconds: TIMEOUT_SECONDS });
  await api.remove({ path });
}
