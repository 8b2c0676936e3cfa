import { randomUUID } from 'node:crypto';
import { loadConfig, type Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { HostDirectory } from '../hosts/directory.ts';
import { Machines } from '../hosts/machines.ts';
import { Git } from '../workspace/git.ts';
import { sessionRef } from '../rollout/session-folder.ts';
import { HOST_PROGRAM } from './programs.ts';

const ignore = (): void => undefined;

/**
 * The hosts, for a command that runs no session. They get no keys, as in a session. Given one that is not running, they have
 * its folders, and connecting to one ends whatever that has left running there.
 */
export function errandMachines(
  locations: Locations,
  config: Config,
  { id = randomUUID(), mark = `errand-${id}` }: { id?: string; mark?: string } = {},
): Machines {
  return new Machines({
    directory: new HostDirectory(config, locations),
    locations,
    session: sessionRef(locations.home, id),
    program: HOST_PROGRAM,
    env: config.toolEnv,
    mark,
    stallSeconds: config.settings.limits.stall_seconds,
    log: ignore,
    onRestart: ignore,
    onStatus: ignore,
    onGivenUp: ignore,
  });
}

export async function withMachines<T>(
  locations: Locations,
  config: Config,
  errand: (machines: Machines) => Promise<T>,
  session?: Parameters<typeof errandMachines>[2],
): Promise<T> {
  const machines = errandMachines(locations, config, session);
  return errand(machines).finally(() => machines.close());
}

/** git in the project. */
export function withGit<T>(locations: Locations, env: NodeJS.ProcessEnv, errand: (git: Git) => Promise<T>): Promise<T> {
  return withMachines(locations, loadConfig(locations, env, {}), ({ local }) =>
    errand(new Git(local.host, locations.project)),
  );
}
