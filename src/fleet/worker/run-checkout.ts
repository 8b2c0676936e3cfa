import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readdir, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { chosenModel } from '../../config/agent-choice.ts';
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
import { readRevision, type Revision } from '../git/revision.ts';
import { StagingRepo, QUIET_FETCH, refOf, remoteUnreachable } from '../git/staging-repo.ts';
import type { FleetSettings, RunRef } from '../protocol.ts';
import type { Temporal } from '../temporal.ts';
import { KeptFolders } from './kept-folders.ts';
import { MergeLog } from './merge-log.ts';
import { RunAnswers } from './run-answers.ts';
import { withholdCredentialsOfRun } from './run-models.ts';
import { UserCommands } from './user-commands.ts';
import type { WorkerOptions } from './options.ts';

/** A file in a checkout's folder that stops the folder from being removed, because it has work that no branch could hold. */
export const KEEP_FILE = 'keep';

/** How often to repack. Each task leaves a pack and some loose objects, and a thousand packs slow every git command. */
const SESSIONS_BETWEEN_REPACKS = 50;

/** Two folders are kept for each slot: a worktree is reusable only once its work has merged, and by then the slot has a new task. */
const KEPT_FOLDERS_A_JOB = 2;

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
  /** The time at which the attempt was scheduled, so that a later attempt has a higher epoch. */
  epoch: number;
  isRetry: boolean;
  /** Aborts when the activity is cancelled or given to another fleet worker, and when this fleet worker stops. */
  signal: AbortSignal;
}

/** The session folders inside the folder of a `RunCheckout`. */
export function sessionsIn(checkoutFolder: string): string[] {
  const folder = join(checkoutFolder, 'sessions');
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
}

/** A fleet worker's copy of one run: a checkout of the base, in place of the user's, and the run's merges and user commands so far. */
export class RunCheckout {
  readonly merges: MergeLog;
  readonly userCommands: UserCommands;
  readonly keptFolders: KeptFolders;
  readonly answers: RunAnswers = new RunAnswers(this);
  readonly #fetches = new Semaphore();
  #latest: { commit: string; revision: Revision } | undefined;
  #sessions = 0;
  #repacked: Promise<unknown> = Promise.resolve();

  private constructor(
    readonly deps: WorkerDeps,
    readonly run: RunRef,
    readonly manifest: RunManifest,
    readonly project: Git,
    readonly staging: StagingRepo,
    private readonly folder: string,
  ) {
    this.merges = new MergeLog(staging, run.charter, manifest.base);
    this.userCommands = new UserCommands(deps.temporal, run.id, staging);
    this.keptFolders = new KeptFolders(
      project.api,
      this.merges,
      KEPT_FOLDERS_A_JOB * deps.config.settings.limits.concurrency,
    );
  }

  static async open(deps: WorkerDeps, run: RunRef, path: string, api: HostApi): Promise<RunCheckout> {
    await mkdir(join(path, 'project'), { recursive: true });
    const folder = await realpath(path);
    const project = new Git(api, join(folder, 'project'), { GIT_TERMINAL_PROMPT: '0' });
    const objectFormat = run.charter.length === 40 ? 'sha1' : 'sha256';
    await project.run(['init', '--quiet', '--template=', `--object-format=${objectFormat}`]);
    const ref = refOf(run.id, MANIFEST_REF);
    const { ok, output } = await project.attempt([...QUIET_FETCH, '--update-shallow', run.remote, `${ref}:${ref}`]);
    if (!ok) throw remoteUnreachable(run.remote, output);
    // Mark the fetched packs with `.keep`, because the project's history may be large and is never worth repacking.
    const packs = join(project.folder, '.git/objects/pack');
    for (const file of await readdir(packs))
      if (file.endsWith('.pack')) await writeFile(join(packs, file.replace(/pack$/, 'keep')), '');
    const staging = await StagingRepo.open(join(folder, 'depot.git'), project, run);
    const manifest = await readManifest(staging, run.charter);

    const { name, email } = manifest.identity;
    const config = { 'user.name': name, 'user.email': email, 'gc.auto': '0', 'maintenance.auto': 'false' };
    for (const [key, value] of Object.entries(config)) await project.run(['config', '--', key, value]);
    // Checking out the manifest's parent and resetting to the base leaves the plan's documents uncommitted, as the user has them.
    await project.run(['checkout', '--quiet', '--detach', `${run.charter}^`]);
    await project.run(['reset', '--quiet', manifest.base]);
    // Create the integration branch now, or two sessions could race to create it.
    await project.run(['branch', `myco/${run.id}/main`]);
    const { copyFrom: from } = deps.options;
    if (from) {
      const source = new Git(api, from, { GIT_DIR: join(project.folder, '.git'), GIT_WORK_TREE: from });
      const paths = await filesToCopy(source, manifest.commission.rules.copy, deps.warn);
      await api.copy({ from, to: project.folder, paths, followLinks: true });
    }
    return new RunCheckout(deps, run, manifest, project, staging, folder);
  }

  /** Reads the new entries of the merge journal. Also fetches the refs under `folders`, and resolves with all the fetched refs. */
  catchUp(...folders: string[]): Promise<Map<string, string>> {
    return this.#fetches.run(async () => {
      const fetched = await this.staging.fetch(this.merges.journal.folder, ...folders);
      await this.merges.readTo(this.merges.journal.tipIn(fetched));
      return fetched;
    });
  }

  /** The plan of a revision, or of the manifest if there is none. */
  revisionAt(commit: string | undefined): Promise<Revision> {
    if (commit === undefined) return Promise.resolve({ plan: this.manifest.commission, retries: [] });
    return this.#fetches.run(async () => {
      if (this.#latest?.commit !== commit)
        this.#latest = { commit, revision: await readRevision(this.staging, commit) };
      return this.#latest.revision;
    });
  }

  /** Names a new session. Its folder defaults to a new one, and its id to the run's, so that branch names and MYCO_SESSION name the run. */
  newSession({ id = this.run.id, folder }: Partial<SessionRef>): SessionRef {
    if (++this.#sessions % SESSIONS_BETWEEN_REPACKS === 0) this.#repacked = this.#repacked.then(() => this.#repack());
    return { id, folder: folder ?? join(this.folder, 'sessions', String(this.#sessions)) };
  }

  workFolderOf(session: string): string {
    return localWorkFolder({ ...this.deps.locations, project: this.project.folder, inGit: true }, session);
  }

  /** Applies the run's settings over the fleet worker's. A run can make the sandbox and approvals stricter, but never looser. */
  preflight({ model, effort, budgetUsd, sandbox: asked }: FleetSettings, plan: ResolvedPlan): Preflight {
    const { options, locations } = this.deps;
    const { sandbox, ...settings } = this.manifest.settings;
    const overrides = {
      cwd: this.project.folder,
      env: { ...options.env, MYCO_HOME: locations.home },
      model: model ?? chosenModel(options),
      effort: effort ?? options.effort,
      budget: budgetUsd,
      sandbox: (asked ?? sandbox.mode) === 'on' ? 'on' : options.sandbox,
    };
    // Memory is off: a note would stay on this fleet worker, filed under a checkout that is about to be removed.
    const preflight = new Preflight(overrides, {
      ...settings,
      sandbox: { network: sandbox.network },
      memory: { enabled: false },
    });
    withholdCredentialsOfRun(plan, preflight.config);
    return preflight;
  }

  /** Rewrites a plan for this fleet worker: paths point into this checkout, and the run's default model becomes `defaultModel`. */
  localisePlan(resolvedPlan: ResolvedPlan, defaultModel: string): ResolvedPlan {
    const { project, ownModel } = this.manifest;
    const { path, tasks, reviewModel } = resolvedPlan;
    const localised = (model: string | undefined): string | undefined => (model === ownModel ? defaultModel : model);
    return {
      ...resolvedPlan,
      path: path.startsWith(`${project}/`) ? this.project.folder + path.slice(project.length) : path,
      reviewModel: localised(reviewModel),
      tasks: tasks.map((task) => ({
        ...task,
        model: localised(task.model),
        reviewModel: localised(task.reviewModel),
        escalate: task.escalate?.map((each) => (each.model === ownModel ? { ...each, model: defaultModel } : each)),
        subplan: task.subplan && this.localisePlan(task.subplan, defaultModel),
      })),
    };
  }

  keep(): Promise<void> {
    return writeFile(join(this.folder, KEEP_FILE), '');
  }

  async close(): Promise<void> {
    await this.#repacked;
    if (existsSync(join(this.folder, KEEP_FILE))) return;
    for (const path of [...sessionsIn(this.folder).map((session) => this.workFolderOf(session)), this.folder])
      await this.project.api.remove({ path });
  }

  /** Repacks but keeps unreachable objects, since worktrees borrow objects that no ref names. Failures are ignored. */
  #repack(): Promise<unknown> {
    const repack = ['repack', '--quiet', '-a', '-d', '-l', '-n', '--keep-unreachable', '--no-write-bitmap-index'];
    return Promise.all([this.project, this.staging.git].map((git) => git.run(repack).catch(fallBackTo(undefined))));
  }
}
