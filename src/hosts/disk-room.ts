import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { fallBackTo, MycoError } from '../core/errors.ts';
import { isDiskFull, saysDiskIsFull } from '../core/full-disk.ts';
import type { HostApi } from './protocol.ts';

const MOST_COMPLAINTS = 6;
const TRY_TO_WRITE = 'dd if=/dev/zero of="$0" bs=1048576 count=2; rm -f "$0"';

/** Whether two megabytes can be written in `folder`. It tries a real write, since the free space does not show a quota. */
export async function hasRoom(api: HostApi, folder: string): Promise<boolean> {
  const file = posix.join(folder, `.myco-${randomUUID()}.tmp`);
  const tried = api.exec({ argv: ['sh', '-c', TRY_TO_WRITE, file], cwd: '/', timeoutSeconds: 60 });
  return tried.then(({ stderr }) => !saysDiskIsFull(stderr), fallBackTo(false, isDiskFull));
}

export async function requireRoom(api: HostApi, folder: string): Promise<void> {
  if (!(await hasRoom(api, folder))) throw new MycoError('DiskFull', `The disk of ${folder} is full.`);
}

/** Tells a command that failed because the disk was full from one that only prints that error, as a test of the error may. */
export class DiskComplaints {
  /** How many times in a row each command has reported a full disk while the disk had room. */
  readonly #counts = new Map<string, number>();

  /**
   * Throws `DiskFull` if a failed command's output reports a full disk. If the disk now has room, the command may have freed
   * it on exit, so the report is still believed the first few times.
   */
  async throwIfBelieved(
    command: string,
    output: string,
    { api, folder }: { api: HostApi; folder: string },
  ): Promise<void> {
    if (!saysDiskIsFull(output)) return;
    if (await hasRoom(api, folder)) {
      const count = (this.#counts.get(command) ?? 0) + 1;
      this.#counts.set(command, count);
      if (count > MOST_COMPLAINTS) return;
    }
    throw new MycoError('DiskFull', `${command} has run out of disk space.`, { output });
  }

  passed(command: string): void {
    this.#counts.delete(command);
  }
}
