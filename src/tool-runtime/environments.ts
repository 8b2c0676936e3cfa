import { posix } from 'node:path';
import type { Settings } from '../config/schema.ts';
import type { Address } from '../core/address.ts';
import { toolFailure, type MycoError } from '../core/errors.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import { isHostLoss } from '../hosts/host-loss.ts';
import { LOCAL, type Host, type ConnectOptions } from '../hosts/host.ts';
import type { SandboxedFolder, Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { ApprovalPolicy } from '../tools/approval-policy.ts';
import type { WorkFolder } from '../tools/tool.ts';
import { hostOf, isToBeConfined, mayWrite, resolveWorkFolder, refuseIfNotGranted, type ToolCaller } from './caller.ts';
import { findDeniedPaths } from './denied-paths.ts';

/** Where an agent's calls run on one host, and within what limits. */
export type ExecEnvironment = SandboxedFolder &
  Pick<WorkFolder, 'env' | 'writeRoot'> & {
    /** Set if a search must not see tracked files that commands have to see. */
    searchApi?: SandboxedFolder['api'];
  };

/** Caches each agent's folder and sandbox on each host that it uses, until its worker ends. */
export class Environments {
  readonly #environments = new Map<ToolCaller, Map<Host, ExecEnvironment>>();

  constructor(
    private readonly hostPool: HostPool,
    private readonly sandbox: Sandbox,
    private readonly mode: Settings['sandbox']['mode'],
    private readonly policy: ApprovalPolicy,
  ) {}

  /** Opens the agent's folder and sandbox on a host. If the host is down, waits if it is the agent's own, and otherwise fails at once. */
  async open(agent: ToolCaller, hostName = hostOf(agent), signal?: AbortSignal): Promise<ExecEnvironment> {
    refuseIfNotGranted(agent, hostName);
    const host = this.hostPool.get(hostName);
    const isOtherHost = hostName !== hostOf(agent);
    await connectOrExplain(host, { untilLeaseEnds: !isOtherHost, signal });
    const byHost = this.#environments.get(agent) ?? new Map<Host, ExecEnvironment>();
    this.#environments.set(agent, byHost);
    const environment = byHost.get(host) ?? (await this.#create(agent, host, isOtherHost));
    byHost.set(host, environment);
    return environment;
  }

  /** Like `open`, but with no sandbox: for a command that the user has approved, or has typed. */
  async openUnconfined(agent: ToolCaller, hostName?: string, signal?: AbortSignal): Promise<ExecEnvironment> {
    const environment = await this.open(agent, hostName, signal);
    if (!environment.isConfined) return environment;
    if (!agent.isChatRoot) throw toolFailure('Not run. Only the root of a chat can ask to leave the sandbox.');
    return { ...environment, ...(await this.sandbox.open(environment.host, environment.folder)) };
  }

  /** The folder of a child that is to work on another host than its parent. */
  async folderForChild(hostName: string, child: Address): Promise<{ host: string; folder: string }> {
    const host = this.hostPool.get(hostName);
    await connectOrExplain(host);
    return { host: hostName, folder: await this.#folderOnOtherHost(host, child, true) };
  }

  /** Ends the agent's processes. A host that is down does so when it is back, or when its lease ends. */
  async endProcesses(agent: ToolCaller): Promise<void> {
    await this.#onEachHost(agent, ({ api }) => api.release({ owner: agent.address }));
  }

  async release(agent: ToolCaller): Promise<void> {
    await this.endProcesses(agent);
    await this.#onEachHost(agent, (host) => this.sandbox.removeTempFolder(host, agent.address));
    this.#environments.delete(agent);
  }

  #onEachHost(agent: ToolCaller, action: (host: Host) => Promise<void>): Promise<unknown> {
    const hosts = [...(this.#environments.get(agent)?.keys() ?? [])];
    return Promise.all(hosts.map((host) => host.whileUp(action(host))));
  }

  async #create(agent: ToolCaller, host: Host, isOtherHost: boolean): Promise<ExecEnvironment> {
    const { address } = agent;
    const { workFolder } = resolveWorkFolder(agent);
    const isConfined = isToBeConfined(agent, this.mode, host.name);
    const folder = isOtherHost ? await this.#folderOnOtherHost(host, address, isConfined) : workFolder.folder;
    const sandboxed = await (isConfined ? this.#confine(agent, host, folder) : this.sandbox.open(host, folder));
    return isOtherHost ? sandboxed : { ...workFolder, ...sandboxed };
  }

  async #confine(agent: ToolCaller, host: Host, folder: string): Promise<ExecEnvironment> {
    const isLocal = host.name === LOCAL;
    const denied = isLocal
      ? await findDeniedPaths(this.policy, resolveWorkFolder(agent).workFolder.writeRoot)
      : undefined;
    const scope = {
      folder,
      writes: mayWrite(agent),
      owner: agent.address,
      isForModel: true,
      opensCheckout: agent.isChatRoot,
      denied,
    };
    const sandboxed = await this.sandbox.confine(host, scope);
    if (!denied?.tracked.length) return sandboxed;
    const unreadable = [...denied.unreadable, ...denied.tracked];
    const { api } = await this.sandbox.confine(host, { ...scope, denied: { ...denied, unreadable } });
    return { ...sandboxed, searchApi: api };
  }

  /**
   * An agent's folder on a host that is not its own: the user's home, as with ssh. A sandboxed agent may write to its
   * folder, so it gets an empty one.
   */
  async #folderOnOtherHost(host: Host, agent: Address, isConfined: boolean): Promise<string> {
    const { userHome, work } = await host.layout();
    if (!isConfined || !(await this.sandbox.confines(host))) return userHome;
    const folder = posix.join(work, `of${agent.replaceAll('/', '+')}`);
    await host.api.makeFolder({ path: folder });
    return folder;
  }
}

async function connectOrExplain(host: Host, how?: ConnectOptions): Promise<void> {
  await host.connect(how).catch((error: MycoError) => {
    if (!isHostLoss(error)) throw error;
    throw toolFailure(`${error.message} Nothing was run. For the user: ${error.hint}`);
  });
}
