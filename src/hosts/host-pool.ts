import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, posix } from 'node:path';
import type { Locations } from '../config/locations.ts';
import { waitAtMost } from '../core/abort.ts';
import { fallBackTo, type MycoError } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';
import type { HostConfig } from './host-config.ts';
import { LocalHost, type LocalHostOptions } from './local.ts';
import { LOCAL, type HostLayout, type Host } from './host.ts';
import type { HostApi } from './protocol.ts';
import { RemoteHost } from './remote/remote-host.ts';
import { localWorkFolder, workFolderOf } from './work-folder.ts';

const TIDY_MS = 3000;
/** The folders in a work folder that hold nothing once their worktrees are gone, the deepest first. */
const WORKTREE_PARENTS = '"$0"/*/trees "$0"/* "$0"';

interface Remote {
  host: Host;
  remote: RemoteHost;
}

export interface HostPoolOptions extends Omit<LocalHostOptions, 'onRestart'> {
  config: HostConfig;
  locations: Locations;
  session: { id: string; folder: string };
  onRestart: (host: string, incarnation: number, reason: string) => void;
  /** Applied to each host's client, so that every call to a host can be logged. */
  wrapApi?: (host: string, api: HostApi) => HostApi;
  /** Called with the reason when a remote host goes down, and with undefined when it comes up. */
  onStatus: (host: string, error: MycoError | undefined) => void;
}

/** The hosts of one session, each connected when it is first called. */
export class HostPool {
  readonly local: Host;
  readonly config: HostConfig;
  readonly #localHost: LocalHost;
  readonly #remotes = new Map<string, Remote>();
  readonly #listeners = new Set<() => void>();
  #isClosing = false;

  constructor(private readonly options: HostPoolOptions) {
    const { config, locations, session, onRestart } = options;
    this.config = config;
    this.#localHost = new LocalHost({ ...options, onRestart: (...restart) => onRestart(LOCAL, ...restart) });
    const { userHome, home: mycoHome } = locations;
    const work = localWorkFolder(locations, session.folder);
    this.local = {
      name: LOCAL,
      slots: config.settingsOf(LOCAL).slots,
      api: options.wrapApi?.(LOCAL, this.#localHost.api) ?? this.#localHost.api,
      isDown: false,
      onGone: () => () => undefined,
      diskResets: 0,
      connect: async () => undefined,
      whileUp: (call) => call.catch(fallBackTo(undefined)),
      layout: async () => ({ ...this.#layoutOf({ userHome, mycoHome }, LOCAL), session: session.folder, work }),
    };
  }

  /** The named host, or by default the local host. Throws if there is no such host. */
  get(name = LOCAL): Host {
    return name === LOCAL ? this.local : (this.#remotes.get(name) ?? this.#addRemote(name)).host;
  }

  get connectedRemotes(): Host[] {
    return [...this.#remotes.values()].flatMap(({ host, remote }) => (remote.isUp ? host : []));
  }

  /** Calls `listener` whenever a host comes up or goes down. */
  onChange(listener: () => void): void {
    this.#listeners.add(listener);
  }

  /** Starts the local host ahead of its first call. */
  warm(): void {
    this.#localHost.warm();
  }

  /** Makes calls stop waiting for hosts that are down, so that a stopping session is not held up. */
  beginClose(): void {
    this.#isClosing = true;
    for (const { remote } of this.#remotes.values()) remote.beginClose();
  }

  async close(): Promise<void> {
    this.beginClose();
    await Promise.all([this.#closeLocal(), ...[...this.#remotes.values()].map(closeRemote)]);
  }

  /** Closes the local host, and removes its work folder if that is empty and outside the session's folder, where the user would see it. */
  async #closeLocal(): Promise<void> {
    const { session, work } = await this.local.layout();
    if (!isUnder(work, session) && existsSync(work))
      await waitAtMost(TIDY_MS, this.local.whileUp(removeEmptyFolders(this.local, WORKTREE_PARENTS, work)));
    await this.#localHost.close();
  }

  #addRemote(name: string): Remote {
    const { config, program, tagPrefix, onRestart, onStatus, wrapApi } = this.options;
    const { node, slots, lease_seconds: leaseSeconds } = config.settingsOf(name);
    const remote = new RemoteHost({
      label: name,
      // A resume computes the same name, so it finds the host process of the last run and ends its commands.
      name: digestOf(`${tagPrefix} ${name}`),
      transport: config.transportOf(name),
      program,
      node,
      leaseSeconds,
      onRestart: (...restart) => onRestart(name, ...restart),
      onStatus: (error) => {
        onStatus(name, error);
        for (const listener of this.#listeners) listener();
      },
    });
    if (this.#isClosing) remote.beginClose();
    let layout: HostLayout | undefined;
    const host: Host = {
      name,
      slots,
      api: wrapApi?.(name, remote.api) ?? remote.api,
      get isDown() {
        return remote.isDown;
      },
      onGone: (listener) => remote.onGone(listener),
      get diskResets() {
        return remote.diskResets;
      },
      connect: (how) => remote.connect(how),
      whileUp: (call) => remote.whileUp(call),
      layout: async () => (layout ??= await this.#remoteLayout(remote, name)),
    };
    this.#remotes.set(name, { host, remote });
    return { host, remote };
  }

  async #remoteLayout(remote: RemoteHost, name: string): Promise<HostLayout> {
    await remote.connect({ untilLeaseEnds: true });
    const layout = this.#layoutOf(await remote.api.survey(), name);
    const hasWorkFolder = (await remote.api.changedAt({ path: posix.join(layout.session, 'work') })) !== null;
    return { ...layout, work: workFolderOf(layout, layout.session, hasWorkFolder) };
  }

  /** The session's folders on a remote host. Two hosts may share a home folder, so each gets its own subfolder there. */
  #layoutOf({ userHome, mycoHome }: Pick<HostLayout, 'userHome' | 'mycoHome'>, name: string): Omit<HostLayout, 'work'> {
    const { locations, session } = this.options;
    const safeName = name.replace(/[^\w-]/g, (char) => `_${char.charCodeAt(0)}`);
    const own = posix.join(mycoHome, 'remote', safeName);
    const mirror = `${basename(locations.project).replace(/[^\w-]/g, '_')}-${digestOf(locations.project)}.git`;
    return { userHome, mycoHome, session: posix.join(own, session.id), mirror: posix.join(own, mirror) };
  }
}

/** Removes the session's empty folders on a remote host, and disconnects. */
async function closeRemote({ host, remote }: Remote): Promise<void> {
  const tidy = async (): Promise<void> => {
    const { session, work } = await host.layout();
    await removeEmptyFolders(host, `${WORKTREE_PARENTS} "$1"/output/confined "$1"/output "$1"`, work, session);
  };
  if (remote.isUp) await waitAtMost(TIDY_MS, host.whileUp(tidy()));
  await remote.close();
}

/** Runs `rmdir` on a host. `folders` is its arguments as shell text, in which `$0` and `$1` stand for the paths in `roots`. */
async function removeEmptyFolders(host: Host, folders: string, ...roots: string[]): Promise<void> {
  await host.api.exec({ argv: ['sh', '-c', `rmdir ${folders}`, ...roots], cwd: '/', timeoutSeconds: 10 });
}

function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
