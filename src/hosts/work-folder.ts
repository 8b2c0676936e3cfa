import { accessSync, constants, existsSync } from 'node:fs';
import { posix } from 'node:path';
import type { Locations } from '../config/locations.ts';
import { orElse } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';

/** The folder in the user's home that holds the work folders that cannot be in `$MYCO_HOME`. */
export const WORKTREES = 'myco-worktrees';

export interface Homes {
  userHome: string;
  mycoHome: string;
  /** The user's checkout, on the host that has it. */
  project?: string;
  /** Whether `userHome` cannot be written, as for a service's account. */
  isHomeReadOnly?: boolean;
}

/**
 * The folder for a session's worktrees. The path has no dot folder, since many tools skip or refuse files under one, and is
 * outside the user's checkout, since tools look upwards for packages and config. An existing `work` folder is kept.
 */
export function workFolderOf(
  { userHome, mycoHome, project, isHomeReadOnly }: Homes,
  session: string,
  hasWorkFolder = existsSync(posix.join(session, 'work')),
): string {
  const suits = (path: string): boolean => !path.includes('/.') && !(project && isUnder(path, project));
  if (hasWorkFolder || suits(session)) return posix.join(session, 'work');
  const name = posix.relative(mycoHome, session).replace('sessions/', '').replaceAll('/', '-');
  const inHome = posix.join(userHome, WORKTREES, name);
  return suits(inHome) && !isHomeReadOnly ? inHome : `/var/tmp/${WORKTREES}-${name}`;
}

/** The work folder of a session on this machine. */
export function localWorkFolder({ userHome, home: mycoHome, project, inGit }: Locations, session: string): string {
  const isHomeReadOnly = orElse(true, () => (accessSync(userHome, constants.W_OK), false));
  return workFolderOf({ userHome, mycoHome, project: inGit ? project : undefined, isHomeReadOnly }, session);
}
