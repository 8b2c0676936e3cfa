import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import type { Settings } from '../../config/schema.ts';
import type { HostLayout } from '../host.ts';
import type { ProbeTask } from '../protocol.ts';
import { localWorkFolder, workFolderOf } from '../work-folder.ts';
import { confinementOf } from './policy.ts';

/** A made-up task for probe.ts, with its folders where a real task's would be. `locations` is given only for the local host. */
export function buildProbeTask(
  settings: Settings,
  { userHome, mycoHome }: Pick<HostLayout, 'userHome' | 'mycoHome'>,
  locations?: Locations,
): ProbeTask {
  const session = posix.join(mycoHome, `probe-${randomUUID().slice(0, 8)}`);
  const work = locations ? localWorkFolder(locations, session) : workFolderOf({ userHome, mycoHome }, session, false);
  const worktree = posix.join(work, 'trees', '1');
  const inputs = {
    // The user's own paths are ignored, since they may include the paths where the probe expects to be refused.
    settings: { ...settings, sandbox: { ...settings.sandbox, writable: [], readable: [] } },
    layout: { userHome, mycoHome, session, work, mirror: posix.join(session, 'mirror') },
    local: locations && { locations, identityFiles: [] },
  };
  const confinement = confinementOf({ folder: worktree, writes: true, owner: 'probe' }, inputs);
  return { session, work, worktree, confinement };
}
