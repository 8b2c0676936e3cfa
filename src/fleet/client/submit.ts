/* Starts a new run of a plan on a fleet. */
import { mkdir, rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import { ROOT } from '../../core/address.ts';
import { isBug, MycoError } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import { redacted, redactor } from '../../core/secrets.ts';
import type { HostPool } from '../../hosts/host-pool.ts';
import { recordSpawn, recordState } from '../../supervisor/agent-records.ts';
import { DEFAULT_MODEL } from '../../orchestrator/resolve-plan.ts';
import { recordPlan, recordResolvedPlan } from '../../orchestrator/records.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { RolloutRecord } from '../../rollout/records.ts';
import { sessionRef, type SessionRef } from '../../rollout/session-folder.ts';
import { newSessionId } from '../../session/store.ts';
import { withHosts } from '../../session/standalone-hosts.ts';
import { prepareForFleetAgents } from '../../session/external-agent-checks.ts';
import { usesOfPlan } from '../../session/model-uses.ts';
import { checkOptions, type PlanOptions } from '../../session/options.ts';
import { openUserPlan, resolveUserPlan, startPlan } from '../../session/plan.ts';
import type { Preflight } from '../../session/preflight.ts';
import type { Run } from '../../session/run.ts';
import { beginRollout } from '../../session/start.ts';
import type { Git } from '../../git/git.ts';
import { Repository, type Head } from '../../git/repository.ts';
import { warnOfUncopied } from '../../workspace/worktree/copied-files.ts';
import { documentsToSend, publishManifest } from '../git/manifest.ts';
import { StagingRepo } from '../git/staging-repo.ts';
import { connect, hasWorkers, type TemporalTarget } from '../temporal.ts';
import { stagingRepoFolder } from './follower.ts';
import { packGraph } from './workflow-client.ts';
import { reattach } from './reattach.ts';
import { fleetLookups, recordTaskAgent } from './revisions.ts';

interface Published {
  start: Head;
  remote: string;
  /** The manifest's commit. */
  charter: string;
}

/** Pushes a plan and the code to the remote, writes the session's first records, and continues as a resume does. Needs no model key. */
export async function submitPlan(options: PlanOptions): Promise<Run> {
  checkOptions(options);
  const { file, preflight } = openUserPlan(options);
  const { locations, config } = preflight;
  if (!locations.inGit || options.isolation === 'none') {
    const hint = 'Run it in a git repository, and without `--isolation none`.';
    throw new MycoError('UsageInvalid', 'Code reaches a fleet through git, so each task needs a worktree.', { hint });
  }
  const ownModel = config.settings.model ?? DEFAULT_MODEL;
  const resolvedPlan = await resolveUserPlan(file, options, preflight, fleetLookups(ownModel));
  if (resolvedPlan.tasks.length === 0)
    return startPlan({ ...options, remote: options.pr ? options.remote : undefined });
  prepareForFleetAgents(usesOfPlan(resolvedPlan), preflight);
  // Throws now, before anything is pushed, if the graph is too large for Temporal.
  packGraph(resolvedPlan, new Map());
  if (resolvedPlan.rules.copy.length > 0)
    preflight.notify('info', 'The files that `copy` names are not sent. Each worker takes them from its --copy-from.');
  if (resolvedPlan.accept || resolvedPlan.reviewModel)
    preflight.notify(
      'info',
      'The merged whole is judged on this machine, which needs a model to review it or to fix what is found.',
    );

  const target = await checkTemporal(options.env ?? process.env);
  const ref = sessionRef(locations.home, newSessionId());
  // This host runs only myco's own git, which may need a forge's token to push.
  const signedIn = { ...config, toolEnv: { ...config.toolEnv, ...config.forgeEnv } };
  const firstRecords = await withHosts(locations, signedIn, (hostPool) =>
    publish({ ref, preflight, resolvedPlan, ownModel, hostPool }, options.remote),
  )
    .then((published) => recordStart(ref, preflight, resolvedPlan, { ...published, ...target }))
    .catch(async (error: unknown) => {
      await rm(ref.folder, { recursive: true, force: true });
      throw error;
    });
  return reattach(ref, options, { firstRecords });
}

async function checkTemporal(env: NodeJS.ProcessEnv): Promise<TemporalTarget> {
  const temporal = await connect(env);
  await hasWorkers(temporal).finally(() => temporal.client.connection.close());
  return temporal.target;
}

async function publish(
  deps: { ref: SessionRef; preflight: Preflight; resolvedPlan: ResolvedPlan; ownModel: string; hostPool: HostPool },
  remoteName = 'origin',
): Promise<Published> {
  const { ref, preflight, resolvedPlan, ownModel } = deps;
  const { locations, config } = preflight;
  const { local } = deps.hostPool;
  const repository = await Repository.open({ host: local, api: local.api, folder: locations.project }, ref.folder);
  const { git: project } = repository;
  const [start, remote, uncommitted, documents] = await Promise.all([
    repository.startingPoint(),
    resolveRemoteUrl(project, remoteName),
    project.uncommitted(),
    documentsToSend(project, resolvedPlan),
  ]);
  warnOfUncopied(uncommitted, documents, (message) => preflight.warn(message));
  if (documents.length > 0)
    preflight.notify('info', `These go to the remote, though they are not committed: ${someOf(documents)}.`);

  await mkdir(ref.folder, { recursive: true, mode: 0o700 });
  const staging = await StagingRepo.open(stagingRepoFolder(ref), project, { id: ref.id, remote });
  const commission = redacted(resolvedPlan, redactor(config.secrets));
  const manifest = { commission, base: start.commit, ownModel, config };
  const charter = await publishManifest(manifest, documents, project, staging).catch((error: unknown) => {
    if (!(error instanceof MycoError) || isBug(error)) throw error;
    throw new MycoError('RepositoryUnfit', error.message, error);
  });
  return { start, remote, charter };
}

/** The URL by which every fleet worker reaches the remote. It goes into Temporal's history, so it must contain no secret. */
async function resolveRemoteUrl(project: Git, name: string): Promise<string> {
  const url = (await project.query(['remote', 'get-url', '--push', name])) ?? (/[/:]/.test(name) ? name : undefined);
  if (!url) {
    const hint =
      'Name one that every worker can push to, with `--remote NAME`, or add it with `git remote add NAME URL`.';
    const message = `This repository has no remote "${name}", and a fleet shares its code through one.`;
    throw new MycoError('UsageInvalid', message, { hint });
  }
  if (/^https?:\/\/[^/]*@/i.test(url)) {
    const hint = 'Take it out of the URL, and give each machine a git credential helper.';
    const message = 'The URL of the remote has a user or a token in it, which Temporal would keep.';
    throw new MycoError('UsageInvalid', message, { hint });
  }
  return /^[^/]*:/.test(url) ? url : resolve(project.folder, url);
}

/** Writes the records that a local run begins with, and an agent for every task. Resolves with those records. */
async function recordStart(
  ref: SessionRef,
  preflight: Preflight,
  resolvedPlan: ResolvedPlan,
  { start, ...fleet }: Published & TemporalTarget,
): Promise<RolloutRecord[]> {
  const records: RolloutRecord[] = [];
  const purpose = { title: resolvedPlan.name, plan: resolvedPlan.path, fleet };
  const rollout = await beginRollout(ref, preflight, purpose, {
    now: Date.now,
    redact: redactor(preflight.config.secrets),
    onRecord: (each) => records.push(each),
    onFailure: () => undefined,
  });
  preflight.sendNoticesTo(rollout.notify);
  recordResolvedPlan(ROOT, resolvedPlan, true, rollout);
  recordSpawn(rollout, { agent: ROOT, role: 'plan', model: null, readOnly: [] });
  recordState(rollout, ROOT, 'waiting');
  recordPlan(ROOT, resolvedPlan, { branch: `myco/${ref.id}/main`, base: start.commit, onto: start.branch }, rollout);
  for (const task of resolvedPlan.tasks) recordTaskAgent(task, rollout);
  await rollout.synced().finally(() => rollout.close());
  return records;
}
