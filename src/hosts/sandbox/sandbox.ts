import { posix } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import type { Settings } from '../../config/schema.ts';
import { MycoError } from '../../core/errors.ts';
import { LOCAL, type Machine } from '../machine.ts';
import type { Host, SandboxState } from '../protocol.ts';
import { confined } from './confined-host.ts';
import { confinedOutputOf, confinementOf, tempOf, tempRootOf, type Scope } from './policy.ts';
import { sandboxTrial } from './trial.ts';

/** A folder on a machine, and the way to run things there within the limits of whoever works in it. */
export interface Enclosure {
  machine: Machine;
  folder: string;
  host: Host;
  /** Where output that is too long is kept. */
  spillFolder: string;
  isConfined: boolean;
}

export interface SandboxParts {
  settings: Settings;
  locations: Locations;
  identityFiles: string[];
  /** Tells the user, unless they have been told the same before. */
  warnOnce: (message: string) => void;
}

/** Decides what is confined in a session, and how. */
export class Sandbox {
  readonly #states = new Map<Machine, SandboxState>();
  /** The machines that have temporary folders of the session. */
  readonly #used = new Set<Machine>();

  constructor(private readonly parts: SandboxParts) {}

  /** With the user's own rights. */
  async open(machine: Machine, folder: string): Promise<Enclosure> {
    const { session } = await machine.layout();
    return { machine, folder, host: machine.host, spillFolder: posix.join(session, 'output'), isConfined: false };
  }

  /** Confined, if the mode and the machine allow. */
  async enclose(machine: Machine, scope: Scope): Promise<Enclosure> {
    const { settings, locations, warnOnce } = this.parts;
    const { folder, writes } = scope;
    const { host } = machine;
    if (!(await this.confines(machine))) return this.open(machine, folder);
    const layout = await machine.layout();
    const home = machine.name === LOCAL ? this.parts : undefined;
    // Only what exists can be guarded, and an agent that made this folder could write the project's config.
    if (home && writes && folder === locations.project) await host.makeFolder({ path: posix.join(folder, '.myco') });
    const spillFolder = confinedOutputOf(layout);
    await host.makeFolder({ path: spillFolder });
    this.#used.add(machine);
    const confinement = confinementOf(scope, { settings, layout, home });
    return { machine, folder, host: confined(host, confinement, warnOnce), spillFolder, isConfined: true };
  }

  /** Removes the temporary folder of one tenant. */
  async vacate(machine: Machine, tenant: string): Promise<void> {
    if (this.#used.has(machine)) await machine.host.remove({ path: tempOf(await machine.layout(), tenant) });
  }

  async close(): Promise<void> {
    const clear = async ({ host, layout }: Machine): Promise<void> => host.remove({ path: tempRootOf(await layout()) });
    await Promise.all([...this.#used].map((machine) => machine.whileUp(clear(machine))));
  }

  /** Throws if the mode is `on` and the machine has no sandbox. */
  async confines(machine: Machine): Promise<boolean> {
    const { mode } = this.parts.settings.sandbox;
    if (mode === 'off') return false;
    const state = this.#states.get(machine) ?? (await probeOn(machine, this.parts.settings, this.parts.locations));
    this.#states.set(machine, state);
    if ('kind' in state) return true;
    if (mode === 'on') throw noSandbox(machine.name, state);
    const quiet = 'Or set `sandbox.mode` to "off".';
    this.parts.warnOnce(
      `There is no sandbox on ${whereOf(machine.name)}, so agents are not confined: ${state.problem}. ${state.fix} ${quiet}`,
    );
    return false;
  }
}

/** Whether a machine's sandbox works for a task. */
export async function probeOn(machine: Machine, settings: Settings, locations: Locations): Promise<SandboxState> {
  return machine.host.sandbox(
    sandboxTrial(settings, await machine.layout(), machine.name === LOCAL ? locations : undefined),
  );
}

export function noSandbox(host: string, { problem, fix }: Exclude<SandboxState, { kind: string }>): MycoError {
  return new MycoError(
    'ConfigInvalid',
    `The sandbox is set to "on", but there is none on ${whereOf(host)}: ${problem}.`,
    {
      hint: `${fix} Or pass \`--sandbox off\`.`,
    },
  );
}

function whereOf(host: string): string {
  return host === LOCAL ? 'this machine' : host;
}
