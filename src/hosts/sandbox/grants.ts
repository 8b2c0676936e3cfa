/* Opens a worker's sandbox as far as an external agent needs: to its own program, settings, sign-in and state. */
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, resolve } from 'node:path';
import { fromHome } from '../../core/paths.ts';
import type { Confinement, HostApi } from '../protocol.ts';

type Grants = Parameters<HostApi['openChannel']>[0]['grants'];

/** `socketFolder` holds the socket by which the agent reaches myco's tools. */
export function withGrants(
  confinement: Confinement,
  grants: Grants,
  argv: string[],
  socketFolder: string,
): Confinement {
  const onHost = (paths: string[]): string[] => paths.map((path) => resolve(homedir(), fromHome(path, homedir())));
  const files = onHost(grants.writableFiles).filter((path) => existsSync(path));
  const programs = argv.filter((word) => isAbsolute(word) && existsSync(word)).map(installFolderOf);
  return {
    ...confinement,
    writable: [...confinement.writable, ...onHost(grants.writable), ...files, socketFolder],
    guarded: [...confinement.guarded, ...onHost(grants.readable)],
    visible: [...confinement.visible, ...programs],
    passEnv: [...confinement.passEnv, ...grants.passEnv],
  };
}

/** The folder that a program loads its own code from: the outermost `node_modules` around it, or else the one that it is in. */
function installFolderOf(program: string): string {
  const real = realpathSync.native(program);
  return /^.*?\/node_modules(?=\/)/.exec(real)?.[0] ?? dirname(real);
}
