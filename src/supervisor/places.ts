import { posix } from 'node:path';
import type { Settings } from '../config/schema.ts';
import { BASH, EDIT } from '../context/roles.ts';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Machines } from '../hosts/machines.ts';
import { isHostLoss } from '../hosts/loss.ts';
import type { Machine, Reach } from '../hosts/machine.ts';
import type { Enclosure, Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { Place } from '../tools/tool.ts';
import { hostOf, placeOf, refuseIfNotGranted, type Member } from './roster.ts';

/** Where an agent's calls run on one host, and within what limits. */
export type Stand = Enclosure & Pick<Place, 'env' | 'writeRoot'>;

/** Gives each agent its stand on each host that it may use, for as long as its machine runs. */
export class Places {
  readonly #stands = new Map<Member, Map<Machine, Stand>>();

  constructor(
    private readonly machines: Machines,
    private readonly sandbox: Sandbox,
    private readonly mode: Settings['sandbox']['mode'],
  ) {}

  /** An agent waits for its own host to come back, and for no other. */
  async standOf(member: Member, host = hostOf(member), signal?: AbortSignal): Promise<Stand> {
    refuseIfNotGranted(member, host);
    const machine = this.machines.machine(host);
    const isAway = host !== hostOf(member);
    await reach(machine, { patiently: !isAway, signal });
    const stands = this.#stands.get(member) ?? new Map<Machine, Stand>();
    this.#stands.set(member, stands);
    const stand = stands.get(machine) ?? (await this.#newStand(member, machine, isAway));
    stands.set(machine, stand);
    return stand;
  }

  /** For a child that is to work on another host than its parent. */
  async placeOn(host: string, child: Address): Promise<{ host: string; folder: string }> {
    const machine = this.machines.machine(host);
    await reach(machine);
    return { host, folder: await this.#folderAway(machine, child, true) };
  }

  /** Ends all that the agent has running. A host that is down does so when it is back, or when its lease ends. */
  async endProcesses(member: Member): Promise<void> {
    await this.#onEachHost(member, ({ host }) => host.release({ owner: member.address }));
  }

  async vacate(member: Member): Promise<void> {
    await this.endProcesses(member);
    await this.#onEachHost(member, (machine) => this.sandbox.vacate(machine, member.address));
    this.#stands.delete(member);
  }

  #onEachHost(member: Member, chore: (machine: Machine) => Promise<void>): Promise<unknown> {
    const machines = [...(this.#stands.get(member)?.keys() ?? [])];
    return Promise.all(machines.map((machine) => machine.whileUp(chore(machine))));
  }

  async #newStand(member: Member, machine: Machine, isAway: boolean): Promise<Stand> {
    const { address, parent, readOnly } = member;
    const { place, isGuest } = placeOf(member);
    const isConfined = parent !== undefined || place.writeRoot !== undefined || this.mode === 'on';
    const folder = isAway ? await this.#folderAway(machine, address, isConfined) : place.folder;
    const writes = !isGuest && !(readOnly.includes(BASH) && readOnly.includes(EDIT));
    const enclosure = await (isConfined
      ? this.sandbox.enclose(machine, { folder, writes, tenant: address })
      : this.sandbox.open(machine, folder));
    return isAway ? enclosure : { ...place, ...enclosure };
  }

  /** The user's home, as with ssh; but a confined agent may write to its folder, and so gets an empty one. */
  async #folderAway(machine: Machine, agent: Address, isConfined: boolean): Promise<string> {
    const { userHome, work } = await machine.layout();
    if (!isConfined || !(await this.sandbox.confines(machine))) return userHome;
    const folder = posix.join(work, `of${agent.replaceAll('/', '+')}`);
    await machine.host.makeFolder({ path: folder });
    return folder;
  }
}

async function reach(machine: Machine, how?: Reach): Promise<void> {
  await machine.reach(how).catch((error: MycoError) => {
    if (!isHostLoss(error)) throw error;
    throw new MycoError('ToolExecutionFailed', `${error.message} Nothing was run. For the user: ${error.hint}`);
  });
}
