import { posix } from 'node:path';
import { MycoError } from '../core/errors.ts';
import { carryFolder } from '../hosts/ferry.ts';
import { allDown } from '../hosts/loss.ts';
import { LOCAL, type Machine } from '../hosts/machine.ts';
import { portableBlueprint } from './blueprint.ts';
import { Mirror } from './mirror.ts';
import type { WorkspaceOptions } from './workspace.ts';
import type { Outpost, Project } from './worktree.ts';

/** A plan's project on each machine that works on it, set up there when it is first needed. */
export class Outposts {
  readonly #outposts = new Map<Machine, Promise<Outpost>>();

  constructor(
    private readonly project: Project,
    private readonly options: Pick<WorkspaceOptions, 'fleet' | 'hosts' | 'scope'>,
  ) {}

  on(machine: Machine): Promise<Outpost> {
    const outpost = this.#outposts.get(machine) ?? this.#open(machine);
    this.#outposts.set(machine, outpost);
    return outpost.catch((error: unknown) => {
      if (this.#outposts.get(machine) === outpost) this.#outposts.delete(machine);
      throw error;
    });
  }

  /** For a gate that belongs to no task: the first of the plan's hosts that can be reached. */
  async anyMachine(signal: AbortSignal): Promise<Machine> {
    const { fleet, hosts } = this.options;
    if (!hosts) return this.project.repository.machine;
    const failures: MycoError[] = [];
    for (const machine of hosts
      .map((name) => fleet.machine(name))
      .sort((a, b) => Number(a.isDown) - Number(b.isDown))) {
      const failure = await machine.reach(signal).catch((error: unknown) => MycoError.from(error));
      if (!failure) return machine;
      signal.throwIfAborted();
      failures.push(failure);
    }
    throw allDown(failures);
  }

  /** The machines that it has been set up on, in this run. */
  get machines(): Machine[] {
    return [...this.#outposts.keys()];
  }

  async #open(machine: Machine): Promise<Outpost> {
    const { project } = this;
    const { repository, blueprint } = project;
    const scratch = posix.join((await machine.layout()).session, 'work', this.options.scope);
    const loans = { ...project.loans, folder: posix.join(scratch, 'loans') };
    if (machine.name !== LOCAL) {
      await carryFolder(
        { host: this.options.fleet.local.host, path: project.loans.folder },
        { host: machine.host, path: loans.folder },
      );
    }
    if (machine === repository.machine) return { ...project, machine, scratch, loans, fetch: async () => undefined };

    const mirror = await Mirror.open(machine, repository, blueprint, scratch);
    const portable = await portableBlueprint(repository.git, blueprint, mirror.objects);
    return { ...project, machine, scratch, loans, blueprint: portable, fetch: (commit) => mirror.fetch(commit) };
  }
}
