import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { fallBackTo, MycoError } from '../core/errors.ts';
import { isDiskFull, saysDiskIsFull } from '../core/full-disk.ts';
import type { HostApi } from './protocol.ts';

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
