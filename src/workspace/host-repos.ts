import { posix } from 'node:path';
import { copyFolderBetweenHosts } from '../hosts/copy-between-hosts.ts';
import { firstToAnswer } from '../hosts/host-loss.ts';
import { LOCAL, type Host } from '../hosts/host.ts';
import { COPIES_FOLDER } from './worktree/copied-files.ts';
import { portableGitTemplate } from './worktree/git-template.ts';
import { RemoteRepoCache } from './remote-repo-cache.ts';
import type { WorkspaceOptions } from './workspace.ts';
import type { HostRepo, PlanRepo } from './plan-repo.ts';

/** Sets up a plan's repository on each host, when that host first needs it. */
export class HostRepos {
  readonly #hostRepos = new Map<Host, { hostRepo: Promise<HostRepo>; diskResets: number }>();

  constructor(
    private readonly project: PlanRepo,
    private readonly options: Pick<WorkspaceOptions, 'hostPool' | 'hosts' | 'scope'>,
  ) {}

  /** The plan's repository on `host`. The result is cached until the host loses its files. */
  on(host: Host): Promise<HostRepo> {
    const known = this.#hostRepos.get(host);
    const { diskResets } = host;
    const entry = known?.diskResets === diskResets ? known : { hostRepo: this.#open(host), diskResets };
    this.#hostRepos.set(host, entry);
    return entry.hostRepo.catch((error: unknown) => {
      if (this.#hostRepos.get(host) === entry) this.#hostRepos.delete(host);
      throw error;
    });
  }

  /** Picks the host for a gate that belongs to no task: the first of the plan's hosts to answer, or else the repository's host. */
  async anyHost(signal: AbortSignal): Promise<Host> {
    const { hostPool, hosts } = this.options;
    const pool = hosts?.map((name) => hostPool.get(name));
    return pool ? firstToAnswer(pool, signal, (host) => this.on(host)) : this.project.repository.host;
  }

  /** The hosts that the repository has been set up on in this run. */
  get hosts(): Host[] {
    return [...this.#hostRepos.keys()];
  }

  async #open(host: Host): Promise<HostRepo> {
    const { project } = this;
    const { repository, template } = project;
    const scratch = posix.join((await host.layout()).work, this.options.scope);
    await project.sandbox.confines(host);
    const copiedFiles = { ...project.copiedFiles, folder: posix.join(scratch, COPIES_FOLDER) };
    if (host.name !== LOCAL) {
      const source = { api: this.options.hostPool.local.api, path: project.copiedFiles.folder };
      await copyFolderBetweenHosts(source, { api: host.api, path: copiedFiles.folder });
    }
    if (host === repository.host) return { ...project, host, scratch, copiedFiles, fetch: async () => undefined };

    const cache = await RemoteRepoCache.open(host, repository, template, scratch);
    const portable = await portableGitTemplate(repository.git, template, cache.objects);
    return { ...project, host, scratch, copiedFiles, template: portable, fetch: (commit) => cache.fetch(commit) };
  }
}
