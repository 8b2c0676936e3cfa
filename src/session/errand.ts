import { loadConfig } from '../config/config.ts';
import type { Locations } from '../config/locations.ts';
import { LocalHost } from '../hosts/local.ts';
import { Git } from '../workspace/git.ts';
import { HOST_PROGRAM } from './programs.ts';

const ignore = (): void => undefined;

/** git in the project, for a command that runs no session. Its hooks get no keys, as in a session. */
export async function withGit<T>(
  locations: Locations,
  env: NodeJS.ProcessEnv,
  errand: (git: Git) => Promise<T>,
): Promise<T> {
  const { toolEnv, settings } = loadConfig(locations, env, {});
  const host = new LocalHost({
    program: HOST_PROGRAM,
    env: toolEnv,
    mark: 'errand',
    stallSeconds: settings.limits.stall_seconds,
    log: ignore,
    onRestart: ignore,
    onGivenUp: ignore,
  });
  return errand(new Git(host.api, locations.project)).finally(() => host.close());
}
