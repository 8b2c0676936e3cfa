import { posix } from 'node:path';
import { carryFolder } from '../hosts/ferry.ts';
import { firstToAnswer } from '../hosts/loss.ts';
import { LOCAL, type Machine } from '../hosts/machine.ts';
import { portableBlueprint } from './blueprint.ts';
import { Mirror } from './mirror.ts';
import type { WorkspaceOptions } from './workspace.ts';
import type { Outpost, Project } from './worktree.ts';

/** A plan's project on each machine that works on it, set up there when it is first needed. */
export class Outposts {
  readonly #outposts = new Map<Machine, { outpost: Promise<Outpost>; wipes: number }>();

  constructor(
    private readonly project: Project,
    private readonly options: Pick<WorkspaceOptions, 'machines' | 'hosts' | 'scope'>,
  ) {}

  /** The same one each time, until the machine loses its files. */
  on(machine: Machine): Promise<Outpost> {
    const known = this.#outposts.get(machine);
    const entry = known?.wipes === machine.wipes ? known : { outpost: this.#open(machine), wipes: machine.wipes };
    this.#outposts.set(machine, entry);
    return entry.outpost.catch((error: unknown) => {
      if (this.#outposts.get(machine) === entry) this.#outposts.delete(machine);
      throw error;
    });
  }

  /** For a gate that belongs to no task. */
  async anyMachine(signal: AbortSignal): Promise<Machine> {
    const { machines, hosts } = this.options;
    const pool = hosts?.map((name) => machines.machine(name));
    return pool ? firstToAnswer(pool, signal, (machine) => this.on(machine)) : this.project.repository.machine;
  }

  /** The machines that it has been set up on, in this run. */
  get machines(): Machine[] {
    return [...this.#outposts.keys()];
  }

  async #open(machine: Machine): Promise<Outpost> {
    const { project } = this;
    const { repository, blueprint } = project;
    const scratch = posix.join((await machine.layout()).work, this.options.scope);
    await project.sandbox.confines(machine);
    const loans = { ...project.loans, folder: posix.join(scratch, 'loans') };
    if (machine.name !== LOCAL) {
      await carryFolder(
        { host: this.options.machines.local.host, path: project.loans.folder },
        { host: machine.host, path: loans.folder },
      );
    }
    if (machine === repository.machine) return { ...project, machine, scratch, loans, fetch: async () => undefined };

    const mirror = await Mirror.open(machine, repository, blueprint, scratch);
    const portable = await portableBlueprint(repository.git, blueprint, mirror.objects);
    return { ...project, machine, scratch, loans, blueprint: portable, fetch: (commit) => mirror.fetch(commit) };
  }
}
