import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { fallBackTo, MycoError } from '../core/errors.ts';
import { isDiskFull, saysDiskIsFull } from '../core/full-disk.ts';
import type { HostApi } from './protocol.ts';

const MOST_COMPLAINTS = 6;
const TRY_TO_WRITE = 'dd if=/dev/zero of="$0" bs=1048576 count=2; rm -f "$0"';

/** Whether two megabytes can be written in `folder`. Its free space would say nothing of a quota. */
export async function hasRoom(api: HostApi, folder: string): Promise<boolean> {
  const file = posix.join(folder, `.myco-${randomUUID()}.tmp`);
  const tried = api.exec({ argv: ['sh', '-c', TRY_TO_WRITE, file], cwd: '/', timeoutSeconds: 60 });
  return tried.then(({ stderr }) => !saysDiskIsFull(stderr), fallBackTo(false, isDiskFull));
}

export async function requireRoom(api: HostApi, folder: string): Promise<void> {
  if (!(await hasRoom(api, folder))) throw new MycoError('DiskFull', `The disk of ${folder} is full.`);
}

/** Tells a command that has failed for a full disk from one that only speaks of it, as a test of that error may. */
export class DiskComplaints {
  /** How often in a row each command has spoken of a full disk while the disk had room. */
  readonly #counts = new Map<string, number>();

  /** Throws `DiskFull` if a failed command is believed. It may have freed the room, so it gets a few tries. */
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
