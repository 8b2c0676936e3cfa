import { posix } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import type { Settings } from '../../config/schema.ts';
import { MycoError } from '../../core/errors.ts';
import { LOCAL, type Host } from '../host.ts';
import type { HostApi, SandboxState } from '../protocol.ts';
import { tidyCheckout, useCheckout } from './checkout-users.ts';
import { confined } from './confined-host.ts';
import { confinedOutputOf, confinementOf, tempFolderOf, tempRootOf, type SandboxScope } from './policy.ts';
import { buildProbeTask } from './probe-task.ts';

/** A folder on a host, with an API that runs commands under the sandbox of the folder's agent, if it has one. */
export interface SandboxedFolder {
  host: Host;
  folder: string;
  api: HostApi;
  /** Where output that is too long is kept. */
  spillFolder: string;
  isConfined: boolean;
}

export interface SandboxDeps {
  settings: Settings;
  locations: Locations;
  identityFiles: string[];
  tokenFiles?: string[];
  isChat?: boolean;
  /** Tells the user, unless they have been told the same before. */
  warnOnce: (message: string) => void;
}

/** Decides what is confined in a session, and how. */
export class Sandbox {
  readonly #states = new Map<Host, SandboxState>();
  /** The hosts on which the session has temporary folders. */
  readonly #hostsWithTemp = new Set<Host>();
  #leaveCheckout: (() => void) | undefined;

  constructor(private readonly deps: SandboxDeps) {}

  /** A folder with no sandbox: commands run with the user's own rights. */
  async open(host: Host, folder: string): Promise<SandboxedFolder> {
    const { session } = await host.layout();
    return { host, folder, api: host.api, spillFolder: posix.join(session, 'output'), isConfined: false };
  }

  /** A sandboxed folder, or an unconfined one if the sandbox is off or the host has none. */
  async confine(host: Host, scope: SandboxScope): Promise<SandboxedFolder> {
    const { settings, locations, warnOnce } = this.deps;
    const { folder, writes } = scope;
    const { api } = host;
    if (!(await this.confines(host))) return this.open(host, folder);
    const layout = await host.layout();
    const local = host.name === LOCAL ? this.deps : undefined;
    // Only an existing folder can be made read-only, and an agent that created `.myco` could write the project's config.
    if (local && writes && folder === locations.project) await api.makeFolder({ path: posix.join(folder, '.myco') });
    const spillFolder = confinedOutputOf(layout);
    await api.makeFolder({ path: spillFolder });
    this.#hostsWithTemp.add(host);
    const sharesCheckout = local?.isChat && writes && [locations.project, locations.cwd].includes(folder);
    const confinement = confinementOf({ ...scope, sharesCheckout }, { settings, layout, local });
    if (confinement.checkout) this.#leaveCheckout ??= useCheckout(confinement.checkout, locations.home);
    const state = this.#states.get(host);
    const secretNames = (state && 'kind' in state && state.secretNames) || [];
    return { host, folder, api: confined(api, confinement, secretNames, warnOnce), spillFolder, isConfined: true };
  }

  /** Whether a confined agent may have changed the user's checkout, so that what its hooks run is not to be trusted. */
  async opensCheckout(local: Host): Promise<boolean> {
    return this.deps.isChat === true && this.confines(local);
  }

  async removeTempFolder(host: Host, owner: string): Promise<void> {
    if (this.#hostsWithTemp.has(host)) await host.api.remove({ path: tempFolderOf(await host.layout(), owner) });
  }

  async close(): Promise<void> {
    const clear = async ({ api, layout }: Host): Promise<void> => api.remove({ path: tempRootOf(await layout()) });
    await Promise.all([...this.#hostsWithTemp].map((host) => host.whileUp(clear(host))));
    const { isChat, locations } = this.deps;
    if (this.#leaveCheckout) this.#leaveCheckout();
    else if (isChat) tidyCheckout(locations.project, locations.home);
  }

  /** Whether commands on the host are confined. Throws if the mode is `on` and the host has no sandbox. */
  async confines(host: Host): Promise<boolean> {
    const { mode } = this.deps.settings.sandbox;
    if (mode === 'off') return false;
    const state = this.#states.get(host) ?? (await probeHostSandbox(host, this.deps.settings, this.deps.locations));
    this.#states.set(host, state);
    if ('kind' in state) return true;
    if (mode === 'on') throw noSandbox(host.name, state);
    const notice = `There is no sandbox on ${hostLabel(host.name)}, so agents are not confined: ${state.problem}.`;
    this.deps.warnOnce(`${notice} ${state.fix} Or set \`sandbox.mode\` to "off".`);
    return false;
  }
}

/** Tests whether a host's sandbox works for a task. */
export async function probeHostSandbox(host: Host, settings: Settings, locations: Locations): Promise<SandboxState> {
  return host.api.sandbox(buildProbeTask(settings, await host.layout(), host.name === LOCAL ? locations : undefined));
}

export function noSandbox(host: string, { problem, fix }: Exclude<SandboxState, { kind: string }>): MycoError {
  const message = `The sandbox is set to "on", but there is none on ${hostLabel(host)}: ${problem}.`;
  return new MycoError('ConfigInvalid', message, { hint: `${fix} Or pass \`--sandbox off\`.` });
}

function hostLabel(host: string): string {
  return host === LOCAL ? 'this machine' : host;
}
