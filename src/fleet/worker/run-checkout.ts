import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readdir, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../../config/config.ts';
import type { Locations } from '../../config/locations.ts';
import { fallBackTo } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import type { HostApi } from '../../hosts/protocol.ts';
import { localWorkFolder } from '../../hosts/work-folder.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { Preflight } from '../../session/preflight.ts';
import { Git } from '../../git/git.ts';
import { filesToCopy } from '../../workspace/worktree/copied-files.ts';
import { MANIFEST_REF, readManifest, type RunManifest } from '../git/manifest.ts';
import { StagingRepo, QUIET_FETCH, refOf, remoteUnreachable } from '../git/staging-repo.ts';
import type { FleetSettings, RunRef } from '../protocol.ts';
import type { Temporal } from '../temporal.ts';
import { MergeLog } from './merge-log.ts';
import { Merger } from './merge-activity.ts';
import { UserCommands } from './user-commands.ts';
import type { WorkerOptions } from './worker.ts';

/** In the folder of a station that has work which no branch could hold. */
export const KEEP = 'keep';

/** Each task leaves a pack and some loose objects, and a thousand of those slow every git command. */
const SESSIONS_BETWEEN_REPACKS = 50;

export interface WorkerDeps {
  name: string;
  options: WorkerOptions;
  locations: Locations;
  config: Config;
  temporal: Temporal;
  warn: (message: string) => void;
}

/** One attempt at an activity. */
export interface Attempt {
  epoch: number;
  isRetry: boolean;
  /** Aborts when it is cancelled, when it has been given to another, and when the worker stops. */
  signal: AbortSignal;
}

/** The folders of the sessions in a station's folder. */
export function sessionsIn(station: string): string[] {
  const folder = join(station, 'sessions');
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

/** What a worker has of one run: a checkout of its base, which stands in for the user's, and what it has heard of the run since. */
export class RunCheckout {
  readonly merges: MergeLog;
  readonly orders: UserCommands;
  readonly merger = new Merger(this);
  readonly #readings = new Semaphore();
  #sessions = 0;
  #repacked: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly deps: WorkerDeps,
    readonly run: RunRef,
    readonly charter: RunManifest,
    readonly project: Git,
    readonly staging: StagingRepo,
    private readonly folder: string,
  ) {
    this.merges = new MergeLog(staging, run.charter, charter.base);
    this.orders = new UserCommands(deps.temporal, run.id, staging);
  }

  static async open(deps: WorkerDeps, run: RunRef, path: string, api: HostApi): Promise<RunCheckout> {
    await mkdir(join(path, 'project'), { recursive: true });
    const folder = await realpath(path);
    const project = new Git(api, join(folder, 'project'), { GIT_TERMINAL_PROMPT: '0' });
    await project.run([
      'init',
      '--quiet',
      '--template=',
      `--object-format=${run.charter.length === 40 ? 'sha1' : 'sha256'}`,
    ]);
    const ref = refOf(run.id, MANIFEST_REF);
    const { ok, output } = await project.attempt([...QUIET_FETCH, '--update-shallow', run.remote, `${ref}:${ref}`]);
    if (!ok) throw remoteUnreachable(run.remote, output);
    // The project's history may be large, and is never worth repacking.
    const packs = join(project.folder, '.git/objects/pack');
    for (const name of await readdir(packs))
      if (name.endsWith('.pack')) await writeFile(join(packs, name.replace(/pack$/, 'keep')), '');
    const staging = await StagingRepo.open(join(folder, 'depot.git'), project, run);
    const charter = await readManifest(staging, run.charter);

    const config = {
      'user.name': charter.identity.name,
      'user.email': charter.identity.email,
      'gc.auto': '0',
      'maintenance.auto': 'false',
    };
    for (const [key, value] of Object.entries(config)) await project.run(['config', '--', key, value]);
    // That leaves the plan's papers uncommitted, as the user has them.
    await project.run(['checkout', '--quiet', '--detach', `${run.charter}^`]);
    await project.run(['reset', '--quiet', charter.base]);
    // Each session that finds it missing would make it, and two at once would clash.
    await project.run(['branch', `myco/${run.id}/main`]);
    const { copyFrom: from } = deps.options;
    if (from) {
      const lender = new Git(api, from, { GIT_DIR: join(project.folder, '.git'), GIT_WORK_TREE: from });
      const paths = await filesToCopy(lender, charter.commission.rules.copy, deps.warn);
      await api.copy({ from, to: project.folder, paths, followLinks: true });
    }
    return new RunCheckout(deps, run, charter, project, staging, folder);
  }

  /** Reads the merges that are new, and gives the refs below `folders`. */
  catchUp(...folders: string[]): Promise<Map<string, string>> {
    return this.#readings.run(async () => {
      const fetched = await this.staging.fetch(this.merges.journal.folder, ...folders);
      await this.merges.readTo(this.merges.journal.tipIn(fetched));
      return fetched;
    });
  }

  /** A place for a session of its own, which to git and to commands is the run's. */
  newSession(id = this.run.id): SessionRef {
    if (++this.#sessions % SESSIONS_BETWEEN_REPACKS === 0) this.#repacked = this.#repacked.then(() => this.#repack());
    return { id, folder: join(this.folder, 'sessions', String(this.#sessions)) };
  }

  workFolderOf(session: string): string {
    return localWorkFolder({ ...this.deps.locations, project: this.project.folder, inGit: true }, session);
  }

  /** The run's terms over the worker's. A run can make the worker's sandbox and approvals stricter, but never looser. */
  preflight({ model, effort, budgetUsd, sandbox: asked }: FleetSettings): Preflight {
    const { options, locations } = this.deps;
    const { sandbox, ...settings } = this.charter.settings;
    const overrides = {
      cwd: this.project.folder,
      env: { ...options.env, MYCO_HOME: locations.home },
      model: model ?? options.model,
      effort: effort ?? options.effort,
      budget: budgetUsd,
      sandbox: (asked ?? sandbox.mode) === 'on' ? 'on' : options.sandbox,
    };
    // A note would stay on this machine, under the name of a checkout that is about to go.
    return new Preflight(overrides, {
      ...settings,
      sandbox: { network: sandbox.network && undefined },
      memory: { enabled: false },
    });
  }

  /** With the paths of this machine, and the model that the run's own is here. */
  localised(resolvedPlan: ResolvedPlan, own: string): ResolvedPlan {
    const { project, ownModel } = this.charter;
    const { path, tasks } = resolvedPlan;
    return {
      ...resolvedPlan,
      path: path.startsWith(`${project}/`) ? this.project.folder + path.slice(project.length) : path,
      tasks: tasks.map((task) => ({
        ...task,
        model: task.model === ownModel ? own : task.model,
        subplan: task.subplan && this.localised(task.subplan, own),
      })),
    };
  }

  keep(): Promise<void> {
    return writeFile(join(this.folder, KEEP), '');
  }

  async close(): Promise<void> {
    await Promise.all([this.merger.close(), this.#repacked]);
    if (existsSync(join(this.folder, KEEP))) return;
    for (const path of [...sessionsIn(this.folder).map((session) => this.workFolderOf(session)), this.folder])
      await this.project.api.remove({ path });
  }

  /** Nothing is dropped, since worktrees borrow objects that no ref names. It is only tidying, and so may fail. */
  #repack(): Promise<unknown> {
    const repack = ['repack', '--quiet', '-a', '-d', '-l', '-n', '--keep-unreachable', '--no-write-bitmap-index'];
    return Promise.all([this.project, this.staging.git].map((git) => git.run(repack).catch(fallBackTo(undefined))));
  }
}
