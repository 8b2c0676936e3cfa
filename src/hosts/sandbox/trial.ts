import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import type { Settings } from '../../config/schema.ts';
import type { HostLayout } from '../host.ts';
import type { SandboxTrial } from '../protocol.ts';
import { localWorkFolder, workFolderOf } from '../work-folder.ts';
import { confinementOf } from './policy.ts';

/** A task for probe.ts, with folders where those of a real one would be. `locations` is given only for the user's own machine. */
export function sandboxTrial(
  settings: Settings,
  { userHome, mycoHome }: Pick<HostLayout, 'userHome' | 'mycoHome'>,
  locations?: Locations,
): SandboxTrial {
  const session = posix.join(mycoHome, `probe-${randomUUID().slice(0, 8)}`);
  const work = locations ? localWorkFolder(locations, session) : workFolderOf({ userHome, mycoHome }, session, false);
  const worktree = posix.join(work, 'trees', '1');
  const confinement = confinementOf(
    { folder: worktree, writes: true, owner: 'probe' },
    {
      // What the user has made writable may well include the places where the probe expects to be refused.
      settings: { ...settings, sandbox: { ...settings.sandbox, writable: [] } },
      layout: { userHome, mycoHome, session, work, mirror: posix.join(session, 'mirror') },
      home: locations && { locations, identityFiles: [] },
    },
  );
  return { session, work, worktree, confinement };
}
