import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { projectKey } from '../../config/locations.ts';
import { tryLock, type Unlock } from '../../core/lock.ts';
import type { WorkspaceOptions } from '../workspace.ts';

const RETRY_MS = 100;

/**
 * Waits until no other session is landing in the user's checkout. git's own locks are not enough: a fast-forward reads the
 * index before it locks it, so the one that loses a race still writes an index in which the winner's files are deleted.
 */
export async function lockCheckout(options: WorkspaceOptions, signal: AbortSignal): Promise<Unlock> {
  const { home, userCheckout, rollout } = options;
  for (;;) {
    const lock = await tryLock(join(home, 'landings', projectKey(userCheckout)));
    if ('unlock' in lock) return lock.unlock;
    rollout.warnOnce(`Waiting for another myco, process ${lock.holder}, which is landing in this checkout.`);
    await sleep(RETRY_MS);
    signal.throwIfAborted();
  }
}
