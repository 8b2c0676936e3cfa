import { posix } from 'node:path';
import type { Settings } from '../config/schema.ts';
import { BASH, EDIT } from '../context/roles.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { isHostLoss } from '../hosts/host-loss.ts';
import type { Host, ConnectOptions } from '../hosts/host.ts';
import type { SandboxedFolder, Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { WorkFolder } from '../tools/tool.ts';
import { hostOf, placeOf, refuseIfNotGranted, type ToolCaller } from './caller.ts';

/** Where an agent's calls run on one host, and within what limits. */
export type ExecEnvironment = SandboxedFolder & Pick<WorkFolder, 'env' | 'writeRoot'>;

/** Gives each agent its stand on each host that it may use, for as long as its machine runs. */
export class Environments {
  readonly #stands = new Map<ToolCaller, Map<Host, ExecEnvironment>>();

  constructor(
    private readonly hostPool: HostPool,
    private readonly sandbox: Sandbox,
    private readonly mode: Settings['sandbox']['mode'],
  ) {}

  /** An agent waits for its own host to come back, and for no other. */
  async standOf(agent: ToolCaller, hostName = hostOf(agent), signal?: AbortSignal): Promise<ExecEnvironment> {
    refuseIfNotGranted(agent, hostName);
    const host = this.hostPool.get(hostName);
    const isAway = hostName !== hostOf(agent);
    await reach(host, { patiently: !isAway, signal });
    const stands = this.#stands.get(agent) ?? new Map<Host, ExecEnvironment>();
    this.#stands.set(agent, stands);
    const environment = stands.get(host) ?? (await this.#newStand(agent, host, isAway));
    stands.set(host, environment);
    return environment;
  }

  /** For a child that is to work on another host than its parent. */
  async placeOn(hostName: string, child: Address): Promise<{ host: string; folder: string }> {
    const host = this.hostPool.get(hostName);
    await reach(host);
    return { host: hostName, folder: await this.#folderAway(host, child, true) };
  }

  /** Ends all that the agent has running. A host that is down does so when it is back, or when its lease ends. */
  async endProcesses(agent: ToolCaller): Promise<void> {
    await this.#onEachHost(agent, ({ api }) => api.release({ owner: agent.address }));
  }

  async vacate(agent: ToolCaller): Promise<void> {
    await this.endProcesses(agent);
    await this.#onEachHost(agent, (host) => this.sandbox.removeTempFolder(host, agent.address));
    this.#stands.delete(agent);
  }

  #onEachHost(agent: ToolCaller, chore: (host: Host) => Promise<void>): Promise<unknown> {
    const hosts = [...(this.#stands.get(agent)?.keys() ?? [])];
    return Promise.all(hosts.map((host) => host.whileUp(chore(host))));
  }

  async #newStand(agent: ToolCaller, host: Host, isAway: boolean): Promise<ExecEnvironment> {
    const { address, parent, readOnly } = agent;
    const { place, isReadOnly } = placeOf(agent);
    const isConfined = parent !== undefined || place.writeRoot !== undefined || this.mode === 'on';
    const folder = isAway ? await this.#folderAway(host, address, isConfined) : place.folder;
    const writes = !isReadOnly && !(readOnly.includes(BASH) && readOnly.includes(EDIT));
    const sandboxed = await (isConfined
      ? this.sandbox.confine(host, { folder, writes, owner: address })
      : this.sandbox.open(host, folder));
    return isAway ? sandboxed : { ...place, ...sandboxed };
  }

  /** The user's home, as with ssh; but a confined agent may write to its folder, and so gets an empty one. */
  async #folderAway(host: Host, agent: Address, isConfined: boolean): Promise<string> {
    const { userHome, work } = await host.layout();
    if (!isConfined || !(await this.sandbox.confines(host))) return userHome;
    const folder = posix.join(work, `of${agent.replaceAll('/', '+')}`);
    await host.api.makeFolder({ path: folder });
    return folder;
  }
}

async function reach(host: Host, how?: ConnectOptions): Promise<void> {
  await host.reach(how).catch((error: MycoError) => {
    if (!isHostLoss(error)) throw error;
    throw new MycoError('ToolExecutionFailed', `${error.message} Nothing was run. For the user: ${error.hint}`);
  });
}
