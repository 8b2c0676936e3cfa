import { randomUUID } from 'node:crypto';
import { dirname, join } from 'node:path';
import { onTestFinished, type TestContext } from 'vitest';
import { loadConfig } from '../../src/config/config.ts';
import { locate } from '../../src/config/locations.ts';
import { HostConfig } from '../../src/hosts/host-config.ts';
import { HostPool } from '../../src/hosts/host-pool.ts';
import { REPOSITORY } from './build.ts';
import { needs } from './processes.ts';
import { scratch, type Files } from './scratch.ts';
import { Sshd, SSHD } from './sshd.ts';

export async function startSshd(context: TestContext, env: Record<string, string> = {}): Promise<Sshd> {
  needs(SSHD, context);
  const sshd = await Sshd.start(scratch(), env);
  onTestFinished(() => sshd.close());
  return sshd;
}

/** The hosts of a user whose home folder has these files, on the built host program, for the length of the test. */
export function startMachines(files: Files = {}, more: NodeJS.ProcessEnv = {}, mark: string = randomUUID()) {
  const home = scratch(files);
  const env = { PATH: `${dirname(process.execPath)}:${process.env.PATH}`, HOME: home, ...more };
  const locations = locate(home, env);
  /** Each change of status, as `name: up` or as why it is down. */
  const statuses: string[] = [];
  const hostPool = new HostPool({
    config: new HostConfig(loadConfig(locations, env, {}), locations),
    locations,
    session: { id: 'session', folder: join(home, '.myco', 'sessions', 'session') },
    program: join(REPOSITORY, 'dist', 'host.js'),
    env,
    tagPrefix: mark,
    stallSeconds: 60,
    log: () => undefined,
    onRestart: () => undefined,
    onGivenUp: () => undefined,
    onStatus: (host, error) => statuses.push(error?.message ?? `${host}: up`),
  });
  onTestFinished(() => hostPool.close());

  const cwd = scratch();
  const launch = { cwd, timeoutSeconds: 600, outputBytes: 4000, spillFolder: join(cwd, 'spill') };
  const runOn = (name: string, command: string, options = {}, signal?: AbortSignal) =>
    hostPool.get(name).api.shell({ ...launch, command, ...options }, signal);
  return { hostPool, home, cwd, launch, statuses, runOn };
}

/** Every way to reach a host. One suite runs on all of them. */
export const KINDS = ['local', 'command', 'ssh'] as const;

export async function startHost(kind: (typeof KINDS)[number], context: TestContext, env: Record<string, string> = {}) {
  const files: Files = { '.myco/config.toml': '[hosts.command]\ncommand = ["env"]' };
  if (kind === 'ssh') files['.ssh/config'] = (await startSshd(context, env)).entry('ssh');
  const { hostPool, runOn, ...rest } = startMachines(files, env);
  const run = (command: string, options = {}, signal?: AbortSignal) => runOn(kind, command, options, signal);
  return { ...rest, hostPool, api: hostPool.get(kind).api, run };
}
