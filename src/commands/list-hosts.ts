import { loadConfig } from '../config/config.ts';
import { locate } from '../config/locations.ts';
import { HostConfig } from '../hosts/host-config.ts';
import { LOCAL } from '../hosts/host.ts';
import { listSummaries } from '../session/store.ts';
import { findHandle } from '../session/control/handle.ts';
import type { SessionQuery } from '../session/options.ts';
import type { HostView } from '../session/control/views.ts';

/** Lists every host that the user has, with its status in one session. Connects to no host. */
export async function listHosts(query: SessionQuery = {}): Promise<HostView[]> {
  const { cwd = process.cwd(), env = process.env } = query;
  const locations = locate(cwd, env);
  const { names } = new HostConfig(loadConfig(locations, env, {}), locations);
  const hasSession = query.session !== undefined || (await listSummaries(locations.home, locations.project)).length > 0;
  const tree = hasSession ? await (await findHandle(query)).tree() : undefined;
  return names.map((name) => {
    const status = name === LOCAL && tree?.live ? 'up' : 'idle';
    const unused: HostView = { name, status, restarts: 0, restartReason: null, error: null };
    return tree?.hosts.find((host) => host.name === name) ?? unused;
  });
}
