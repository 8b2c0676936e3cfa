import { randomUUID } from 'node:crypto';
import { loadConfig, type Config } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { HostConfig } from '../hosts/host-config.ts';
import { HostPool } from '../hosts/host-pool.ts';
import { Git } from '../git/git.ts';
import { sessionRef } from '../rollout/session-folder.ts';
import { HOST_PROGRAM } from './program-paths.ts';

const ignore = (): void => undefined;

/**
 * Hosts for a command that runs no session. As in a session, they get no keys. With the `id` of a stopped session they use its
 * folders, and with its `tagPrefix`, connecting to a host ends whatever that session left running there.
 */
export function standaloneHosts(
  locations: Locations,
  config: Config,
  { id = randomUUID(), tagPrefix = `standalone-${id}` }: { id?: string; tagPrefix?: string } = {},
): HostPool {
  return new HostPool({
    config: new HostConfig(config, locations),
    locations,
    session: sessionRef(locations.home, id),
    program: HOST_PROGRAM,
    env: config.toolEnv,
    tagPrefix,
    stallSeconds: config.settings.limits.stall_seconds,
    log: ignore,
    onRestart: ignore,
    onStatus: ignore,
    onGivenUp: ignore,
  });
}

export async function withHosts<T>(
  locations: Locations,
  config: Config,
  use: (hostPool: HostPool) => Promise<T>,
  session?: Parameters<typeof standaloneHosts>[2],
): Promise<T> {
  const hostPool = standaloneHosts(locations, config, session);
  return use(hostPool).finally(() => hostPool.close());
}

/** Calls `use` with git in the user's checkout, for a command that runs no session. */
export function withGit<T>(locations: Locations, env: NodeJS.ProcessEnv, use: (git: Git) => Promise<T>): Promise<T> {
  return withHosts(locations, loadConfig(locations, env, {}), ({ local }) =>
    use(new Git(local.api, locations.project)),
  );
}
