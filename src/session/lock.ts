import { errnoOf, MycoError } from '../core/errors.ts';
import { tryLock, type Unlock } from '../core/lock.ts';
import { lockFolderOf, type SessionRef } from '../rollout/session-folder.ts';
import { unwritable } from '../rollout/writer.ts';

/** Takes a session's lock. Throws `SessionBusy` if another process is writing the session. */
export async function lockSession({ id, folder }: SessionRef): Promise<Unlock> {
  const lock = await tryLock(lockFolderOf({ folder })).catch((error: unknown) => {
    throw errnoOf(error) ? unwritable(folder, error) : error;
  });
  if ('holder' in lock)
    throw new MycoError('SessionBusy', `Session ${id} is already running, in process ${lock.holder}.`);
  return lock.unlock;
}
