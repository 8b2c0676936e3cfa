import { join } from 'node:path';
import { loadConfig, type Config } from '../../config/config.ts';
import { locate } from '../../config/locations.ts';
import { childOf, ROOT } from '../../core/address.ts';
import { CANCELLED_BY_USER, failure, fallBackTo, MycoError } from '../../core/errors.ts';
import { redacted, redactor, type Redact } from '../../core/secrets.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { dollars } from '../../core/usage.ts';
import { recordOutage, recordOutageEnd } from '../../limits/outages.ts';
import type { PlanEdits } from '../../orchestrator/plan-edits.ts';
import { taskNamesOf, recordRetries, selectRetries, type RetryRequest } from '../../orchestrator/retry-tasks.ts';
import { readHistory } from '../../rollout/history.ts';
import { mayBeRetried } from '../../rollout/plan-facts.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { Ending, RolloutRecord, SessionSettings } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { Preflight } from '../../session/preflight.ts';
import { standaloneHosts } from '../../session/standalone-hosts.ts';
import { lockSession } from '../../session/lock.ts';
import { refuseIfNotResumable } from '../../session/resume-checks.ts';
import { endingOfStop, type Stop } from '../../session/stop.ts';
import { Hooks } from '../../tool-runtime/hooks.ts';
import type { Tracer } from '../../traces/tracer.ts';
import { Git } from '../../git/git.ts';
import { readManifest, type RunManifest } from '../git/manifest.ts';
import { StagingRepo } from '../git/staging-repo.ts';
import type { UserCommand } from '../git/journal-entries.ts';
import type { CommandRef, PackedGraph, PlanChange, RunOutcome, RunRef } from '../protocol.ts';
import { connect } from '../temporal.ts';
import { syncBranches } from './sync-branches.ts';
import { LocalRollout } from './local-rollout.ts';
import { WorkflowClient, packGraph, type RunStatus } from './workflow-client.ts';
import { JournalSync } from './journal-sync.ts';
import { editsOnFleet, refuseIfUnknownProvider, revisionOf } from './revisions.ts';
import { recordResume, recordSessionEnd } from '../../session/records.ts';

const ROOM_FOR_MERGES = 'disk space for merges';

interface Deps {
  run: RunRef;
  config: Config;
  /** Gives the config and models with which the plan's file is read again after an edit. */
  preflight: () => Preflight;
  resolvedPlan: ResolvedPlan;
  local: LocalRollout;
  project: Git;
  staging: StagingRepo;
  hooks: Hooks;
  /** Gives the client for the run's workflow. Connects only on the first call, since a run that is over needs no Temporal server. */
  workflow: () => Promise<WorkflowClient>;
  close: () => Promise<void>;
}

/** Where a session on the user's side keeps its `StagingRepo`. */
export function stagingRepoFolder({ folder }: SessionRef): string {
  return join(folder, 'depot.git');
}

/**
 * Follows a fleet run from the user's side: copies the run's records into the local
 * session, and sends user commands. The run carries on without a follower.
 */
export class Follower {
  readonly rollout: Rollout;
  readonly redact: Redact;
  readonly toolEnv: NodeJS.ProcessEnv;
  /** The user's own hooks, which run on this machine. */
  readonly hooks: Hooks;
  readonly workflow: Deps['workflow'];
  /** The workflow's status at the last `poll`. */
  status: RunStatus = { isRunning: true, cancelled: [], retryReasons: [] };
  readonly #polls = new Semaphore();
  #journalSync: JournalSync;
  #manifest: Promise<RunManifest> | undefined;
  #edits: Promise<PlanEdits> | undefined;
  /** Set while the local rollout may have a change of the plan that the workflow has not been sent, as after a kill. */
  #owesRevision = true;
  readonly #commandsForStart: CommandRef[] = [];
  #syncedAt = '';

  private constructor(private readonly deps: Deps) {
    this.rollout = deps.local.rollout;
    this.redact = redactor(deps.config.secrets);
    this.toolEnv = deps.config.toolEnv;
    this.hooks = deps.hooks;
    this.workflow = deps.workflow;
    this.#journalSync = this.#newJournalSync();
  }

  /** Locks the session and opens a follower for it. Throws `SessionBusy` if another process has the lock. */
  static async open(
    ref: SessionRef,
    env: NodeJS.ProcessEnv,
    onRecord: (record: RolloutRecord) => void,
  ): Promise<Follower> {
    const closers: (() => unknown)[] = [await lockSession(ref)];
    const close = async (): Promise<void> => {
      for (const closer of closers.splice(0).reverse()) await closer();
    };
    try {
      const history = await readHistory(ref.folder);
      refuseIfNotResumable(history, undefined);
      const { fleet, cwd } = history.header;
      const resolvedPlan = history.state.resolvedPlans.get(ROOT)?.commission;
      if (!fleet || !resolvedPlan?.tasks.every(({ id }) => history.state.agents.has(childOf(ROOT, id))))
        throw new MycoError('UsageInvalid', `Session ${ref.id} was cut off before it reached its fleet.`, {
          hint: 'Run the plan again.',
        });
      const { remote, charter, ...target } = fleet;
      const locations = locate(cwd, { ...env, MYCO_HOME: join(ref.folder, '..', '..') });
      const config = loadConfig(locations, env, {});
      const redact = redactor(config.secrets);
      let tracer: Tracer | undefined;
      const publish = (record: RolloutRecord): void => {
        tracer?.onEvent();
        onRecord(record);
      };
      const local = await LocalRollout.open(ref.folder, { redact, onRecord: publish });
      closers.push(() => local.rollout.close());
      if (config.traces) {
        const traces = await import('../../traces/tracer.ts');
        tracer = new traces.Tracer({ ...ref, isCopied: true }, config.traces, redact, local.rollout.warn);
        closers.push(() => tracer?.close());
      }
      const hostPool = standaloneHosts(locations, config);
      closers.push(() => hostPool.close());
      const run = { id: ref.id, remote, charter };
      const { api } = hostPool.local;
      const project = new Git(api, locations.project);
      const { state, warn } = local.rollout;
      const about = { session: ref.id, project: locations.project, state };
      const hooks = new Hooks({ hooks: config.settings.hooks, ...about, api, redact, warn });
      let connected: Promise<WorkflowClient> | undefined;
      const workflow = (): Promise<WorkflowClient> =>
        (connected ??= connect(env, target).then((temporal) => new WorkflowClient(temporal, ref.id)));
      closers.push(() => connected?.then((each) => each.close(), fallBackTo(undefined)));
      const staging = await StagingRepo.open(stagingRepoFolder(ref), project, run);
      const preflight = (): Preflight => new Preflight({ cwd, env: { ...env, MYCO_HOME: locations.home } });
      return new Follower({ run, config, preflight, resolvedPlan, local, project, staging, hooks, workflow, close });
    } catch (error) {
      await close();
      throw error;
    }
  }

  /** Whether every task has ended, so that only the landing is left. */
  get isOver(): boolean {
    return this.rollout.state.fleetEnd !== undefined || this.#journalSync.isOver;
  }

  /** Brings the local rollout and branches up to date with the fleet. */
  poll(): Promise<RunStatus> {
    return this.#polls.run(async () => {
      // Get the status first, so that the journals fetched next contain everything that the status reports.
      const status = await (await this.workflow()).status();
      await this.#journalSync.copy().catch((error: unknown) => {
        // The failed copy may have read entries that it did not write, so start reading again from the beginning.
        this.#journalSync = this.#newJournalSync();
        throw error;
      });
      this.#recordRoomWait(status);
      // A workflow that had closed before a task was added or retried says nothing of that task.
      if (status.isRunning || !this.#journalSync.hasOpenedTaskSince(status.closedAt ?? Infinity))
        this.#journalSync.conclude(status.cancelled, !status.isRunning && status.outcome?.status === 'finished');
      await this.syncBranches(status.isRunning);
      return (this.status = status);
    });
  }

  async syncBranches(isRunning: boolean): Promise<void> {
    const { local, staging, project } = this.deps;
    const now = `${this.rollout.state.lastSeq} ${isRunning}`;
    await this.rollout.synced();
    if (now !== this.#syncedAt) await syncBranches(local, staging, project, isRunning);
    this.#syncedAt = now;
  }

  /** Starts the workflow on the remaining tasks or, if it is running, changes its settings. */
  async startOrUpdate(settings: SessionSettings, attended: boolean, isResumed: boolean): Promise<void> {
    const { run, config } = this.deps;
    const { status, rollout } = this;
    const { state } = rollout;
    const workflow = await this.workflow();
    const fleetSettings = { ...settings, attended: attended || config.settings.approvals.unattended === 'wait' };
    const isChanged = Object.entries(settings).some(
      ([name, value]) => value !== state.terms[name as keyof SessionSettings],
    );
    if (status.isRunning && isChanged) await workflow.changeSettings(fleetSettings);
    if (isResumed && (isChanged || !status.isRunning || state.ending)) await recordResume(rollout, settings);
    if (status.isRunning) return;

    const { orchestrate, fleet, limits: ofRun } = (await this.#readManifest()).settings;
    const { spentUsd: reportedUsd = 0, orders = [] } = status.outcome ?? {};
    // With no budget, the workflow never learns what a lost attempt spent, but the records show it.
    const spentUsd = Math.max(reportedUsd, state.agent(ROOT).chargedUsd);
    const plan = (await this.#publishRevision()) ?? { graph: this.#graph() };
    const outageMinutes = ofRun.outage_minutes ?? config.settings.limits.outage_minutes;
    const limits = { batch: orchestrate.batch, heartbeatSeconds: fleet.heartbeat_seconds, outageMinutes };
    await workflow.start({
      run,
      terms: fleetSettings,
      ...plan,
      ...limits,
      spentUsd,
      orders: [...orders, ...this.#commandsForStart.splice(0)],
    });
    this.#owesRevision = false;
    this.status = { isRunning: true, cancelled: [], retryReasons: [] };
  }

  /** Applies any edits of the plan's file since it was last read, and sends the changed plan to the workflow. */
  async followEdits(): Promise<void> {
    const { state } = this.rollout;
    const edits = await this.#planEdits();
    const isOwed = this.#owesRevision && this.status.isRunning && revisionOf(this.deps.resolvedPlan, state);
    if (!edits.isStale && !isOwed) return;
    await this.#changePlan((begun) => {
      const hasBegun = (id: string): boolean => begun.includes(id) && !mayBeRetried(state.task(childOf(ROOT, id)));
      return edits.lookOnce({ hasBegun, onChange: () => undefined });
    });
  }

  /**
   * Applies the plan's edits once more when every task has ended, so that an added task runs on the fleet, which
   * has the models' keys. If no fleet worker is running, the edits are left to the session that lands.
   */
  async followLastEdits(): Promise<void> {
    if (this.rollout.state.fleetEnd || !(await this.#planEdits()).isStale) return;
    const look = async (): Promise<boolean> => {
      await this.poll();
      if (!(await (await this.workflow()).noWorkersWarning())) await this.followEdits();
      return true;
    };
    // Try twice: the first try fails if the workflow closes just as it is asked to stop starting tasks.
    if (!(await look().catch(fallBackTo(false)))) await look().catch(fallBackTo(false));
  }

  /** Opens failed tasks again, with those that were skipped for them, and answers tasks that have a question. Resolves with their ids. */
  async retry({ prompt, ...request }: RetryRequest): Promise<string[]> {
    const { rollout } = this;
    if (request.model) refuseIfUnknownProvider(request.model, this.deps.config, rollout.state);
    await this.poll();
    await this.followEdits();
    const selection = selectRetries(ROOT, this.deps.resolvedPlan, { ...request, prompt }, rollout.state);
    await this.#changePlan(async () => {
      for (const { address: agent } of prompt ? [...selection.retried, ...selection.answered] : [])
        await this.sendCommand(agent.split('/')[1], { type: 'steer', agent, text: prompt ?? '', interrupt: false });
      recordRetries(selection, { ...request, isAnswered: Boolean(prompt) }, rollout);
    });
    return taskNamesOf(selection);
  }

  /** Sends a user command to one task, or to all if `task` is undefined. The command is durable once this resolves. */
  async sendCommand(task: string | undefined, command: UserCommand): Promise<void> {
    const { staging } = this.deps;
    const commit = await staging.write(redacted(command, this.redact), [], (await this.#readManifest()).identity);
    await staging.push({ [`orders/${commit}`]: commit });
    const sent = { task, commit, isSteering: command.type === 'steer' };
    if (this.status.isRunning) await (await this.workflow()).sendCommand(sent);
    else this.#commandsForStart.push({ ...sent, number: Date.now() + this.#commandsForStart.length });
  }

  /** Writes `session.ended` for a run whose workflow has closed. */
  async recordEnding(): Promise<Ending> {
    const { status, rollout } = this;
    const { outcome, closedAt } = status.isRunning ? { outcome: undefined, closedAt: undefined } : status;
    const { id } = this.deps.run;
    const stopped = endingOfStop(id, rollout.state, stopOf(outcome, rollout.state.terms));
    const unlanded = failure('LandingBlocked', 'The fleet has finished, and its work has yet to land.', {
      hint: `\`myco resume ${id}\` lands it.`,
    });
    const ending: Ending = this.isOver ? { ...stopped, status: 'paused', error: unlanded } : stopped;
    if (!this.isOver) await this.#journalSync.shutOutMerges((await this.#readManifest()).identity);
    recordSessionEnd({ append: (entry) => this.deps.local.write(entry, closedAt) }, ending);
    await rollout.synced();
    return ending;
  }

  close(): Promise<void> {
    return this.#polls.run(this.deps.close);
  }

  /** Records the merge queue's wait for disk space from the workflow's status, since a full disk keeps it out of the journals. */
  #recordRoomWait({ roomWait }: RunStatus): void {
    const { rollout } = this;
    if (!roomWait) recordOutageEnd(ROOM_FOR_MERGES, rollout);
    else if (!rollout.state.outages.has(ROOM_FOR_MERGES))
      recordOutage(
        { subject: ROOM_FOR_MERGES, error: failure('DiskFull', roomWait.message), until: roomWait.until },
        rollout,
      );
  }

  /** Stops the workflow from starting tasks, calls `record` to record a change of the plan, and sends the workflow the new plan. */
  #changePlan(record: (begun: string[]) => Promise<void>): Promise<void> {
    return this.#polls.run(async () => {
      const workflow = this.status.isRunning ? await this.workflow() : undefined;
      const begun = (await workflow?.hold()) ?? [];
      this.#owesRevision = true;
      await record(begun);
      if (!workflow) return;
      await workflow.revise(await this.#publishRevision());
      this.#owesRevision = false;
    });
  }

  async #publishRevision(): Promise<PlanChange | undefined> {
    const { resolvedPlan, staging } = this.deps;
    const revision = revisionOf(resolvedPlan, this.rollout.state);
    if (!revision) return undefined;
    await this.rollout.synced();
    const commit = await staging.write(redacted(revision, this.redact), [], (await this.#readManifest()).identity);
    await staging.push({ [`revisions/${commit}`]: commit });
    const counts = new Map<string, number>();
    for (const id of revision.retries.map(({ task }) => task.slice(1))) counts.set(id, (counts.get(id) ?? 0) + 1);
    return { revision: { commit, retries: [...counts] }, graph: this.#graph() };
  }

  #graph(): PackedGraph {
    const { tasks } = this.#journalSync;
    const endings = tasks.flatMap(({ id }) => {
      const { ending } = this.rollout.state.task(childOf(ROOT, id));
      return ending ? [[id, ending.status] as const] : [];
    });
    return packGraph({ ...this.deps.resolvedPlan, tasks }, new Map(endings));
  }

  #newJournalSync(): JournalSync {
    const { local, staging, run, resolvedPlan } = this.deps;
    return new JournalSync(local, staging, run.charter, resolvedPlan.tasks);
  }

  #planEdits(): Promise<PlanEdits> {
    const { resolvedPlan, preflight } = this.deps;
    return (this.#edits ??= this.#readManifest().then(({ ownModel }) =>
      editsOnFleet(resolvedPlan, ownModel, preflight(), this.rollout),
    ));
  }

  #readManifest(): Promise<RunManifest> {
    const { staging, run } = this.deps;
    return (this.#manifest ??= readManifest(staging, run.charter));
  }
}

function stopOf(outcome: RunOutcome | undefined, { budgetUsd = 0 }: SessionSettings): Stop {
  const lost = 'Temporal does not have its workflow, or someone has ended it there.';
  if (!outcome) return { status: 'cancelled', error: failure('Cancelled', lost) };
  const { status, pause, spentUsd } = outcome;
  if (status === 'cancelled' || !pause) return { status: 'cancelled', error: failure('Cancelled', CANCELLED_BY_USER) };
  const budgetMessage = `The budget of the session has run out: ${dollars(Math.max(0, budgetUsd - spentUsd))} of ${dollars(budgetUsd)} is left, which is too little for the next request.`;
  const message = pause.code === 'BudgetExhausted' ? budgetMessage : pause.message;
  return { status: 'paused', error: failure(pause.code, message) };
}
