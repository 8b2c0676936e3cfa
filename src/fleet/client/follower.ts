import { join } from 'node:path';
import { loadConfig, type Config } from '../../config/config.ts';
import { locate } from '../../config/locations.ts';
import { childOf, ROOT } from '../../core/address.ts';
import { CANCELLED_BY_USER, failure, fallBackTo, MycoError } from '../../core/errors.ts';
import { redacted, redactor, type Redact } from '../../core/secrets.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { dollars } from '../../core/usage.ts';
import { readHistory } from '../../rollout/history.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { Ending, RolloutRecord, SessionSettings } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { standaloneHosts } from '../../session/standalone-hosts.ts';
import { lockSession } from '../../session/lock.ts';
import { refuseIfUnfit } from '../../session/resume-checks.ts';
import { endingOfStop, type Stop } from '../../session/stop.ts';
import { Git } from '../../git/git.ts';
import { readManifest, type RunManifest } from '../git/manifest.ts';
import { StagingRepo } from '../git/staging-repo.ts';
import type { UserCommand } from '../git/journal-entries.ts';
import type { RunOutcome, RunRef } from '../protocol.ts';
import { connect } from '../temporal.ts';
import { settleBranches } from './sync-branches.ts';
import { LocalRollout } from './local-rollout.ts';
import { WorkflowClient, graphOf, type RunStatus } from './workflow-client.ts';
import { JournalSync } from './journal-sync.ts';

interface Deps {
  run: RunRef;
  config: Config;
  resolvedPlan: ResolvedPlan;
  local: LocalRollout;
  project: Git;
  staging: StagingRepo;
  /** Connects when it is first called, since a run that is over needs no server. */
  execution: () => Promise<WorkflowClient>;
  closers: (() => unknown)[];
}

export function stagingRepoFolder({ folder }: SessionRef): string {
  return join(folder, 'depot.git');
}

/** The hold that one process of the user's has on a fleet run. The run needs none: this only copies its records, and passes orders on. */
export class Follower {
  readonly rollout: Rollout;
  readonly redact: Redact;
  readonly execution: Deps['execution'];
  /** As of the last look. */
  status: RunStatus = { isRunning: true, cancelled: [], troubles: [] };
  readonly #turns = new Semaphore();
  #mirror: JournalSync;
  #charter: Promise<RunManifest> | undefined;
  #settledAt = '';

  private constructor(private readonly deps: Deps) {
    this.rollout = deps.local.rollout;
    this.redact = redactor(deps.config.secrets);
    this.execution = deps.execution;
    this.#mirror = this.#newMirror();
  }

  /** Throws `SessionBusy` if another process has it. */
  static async open(
    ref: SessionRef,
    env: NodeJS.ProcessEnv,
    onRecord: (record: RolloutRecord) => void,
  ): Promise<Follower> {
    const closers: Deps['closers'] = [await lockSession(ref)];
    try {
      const history = await readHistory(ref.folder);
      refuseIfUnfit(history, undefined);
      const { fleet, cwd } = history.header;
      const resolvedPlan = history.state.resolvedPlans.get(ROOT)?.commission;
      if (!fleet || !resolvedPlan?.tasks.every(({ id }) => history.state.agents.has(childOf(ROOT, id))))
        throw new MycoError('UsageInvalid', `Session ${ref.id} was cut off before it reached its fleet.`, {
          hint: 'Run the plan again.',
        });
      const { remote, charter, ...target } = fleet;
      const locations = locate(cwd, { ...env, MYCO_HOME: join(ref.folder, '..', '..') });
      const config = loadConfig(locations, env, {});
      const local = await LocalRollout.open(ref.folder, { redact: redactor(config.secrets), onRecord });
      const hostPool = standaloneHosts(locations, config);
      closers.push(
        () => local.rollout.close(),
        () => hostPool.close(),
      );
      const run = { id: ref.id, remote, charter };
      const project = new Git(hostPool.local.api, locations.project);
      let connected: Promise<WorkflowClient> | undefined;
      const execution = (): Promise<WorkflowClient> =>
        (connected ??= connect(env, target).then((temporal) => new WorkflowClient(temporal, ref.id)));
      closers.push(() => connected?.then((each) => each.close(), fallBackTo(undefined)));
      const staging = await StagingRepo.open(stagingRepoFolder(ref), project, run);
      return new Follower({ run, config, resolvedPlan, local, project, staging, execution, closers });
    } catch (error) {
      await closeAll(closers);
      throw error;
    }
  }

  /** Whether every task has ended, so that only the landing is left. */
  get isOver(): boolean {
    return this.#mirror.isOver;
  }

  /** Brings the rollout and the branches up to date. */
  look(): Promise<RunStatus> {
    return this.#turns.run(async () => {
      // Asked first, so that the journals have all that it speaks of.
      const status = await (await this.execution()).status();
      await this.#mirror.copy().catch((error: unknown) => {
        // It may have read pages that it did not get to copy.
        this.#mirror = this.#newMirror();
        throw error;
      });
      this.#mirror.conclude(status.cancelled, !status.isRunning && status.outcome?.status === 'finished');
      await this.settleBranches(status.isRunning);
      return (this.status = status);
    });
  }

  async settleBranches(isRunning: boolean): Promise<void> {
    const { local, staging, project } = this.deps;
    const now = `${this.rollout.state.lastSeq} ${isRunning}`;
    await this.rollout.synced();
    if (now !== this.#settledAt) await settleBranches(local, staging, project, isRunning);
    this.#settledAt = now;
  }

  /** Starts the workflow on the tasks that are left, or changes its terms if it is running. */
  async goOn(terms: SessionSettings, attended: boolean, isResumed: boolean): Promise<void> {
    const { run, config, resolvedPlan } = this.deps;
    const { status, rollout } = this;
    const { state } = rollout;
    const execution = await this.execution();
    const fleetTerms = { ...terms, attended: attended || config.settings.approvals.unattended === 'wait' };
    const isChanged = Object.entries(terms).some(
      ([name, value]) => value !== state.terms[name as keyof SessionSettings],
    );
    if (status.isRunning && isChanged) await execution.changeTerms(fleetTerms);
    if (isResumed && (isChanged || !status.isRunning || state.ending))
      await rollout.append({ type: 'session.resumed', terms });
    if (status.isRunning) return;

    const { settings } = await this.#readCharter();
    const endings = resolvedPlan.tasks.flatMap(({ id }) => {
      const { ending } = state.task(childOf(ROOT, id));
      return ending ? [[id, ending.status] as const] : [];
    });
    const { spentUsd: billedUsd = 0, orders = [] } = status.outcome ?? {};
    // With no budget, an attempt that was lost has sent no bill.
    const spentUsd = Math.max(billedUsd, state.agent(ROOT).chargedUsd);
    const graph = graphOf(resolvedPlan, new Map(endings));
    await execution.start({
      run,
      terms: fleetTerms,
      graph,
      batch: settings.orchestrate.batch,
      heartbeatSeconds: settings.fleet.heartbeat_seconds,
      spentUsd,
      orders,
    });
    this.status = { isRunning: true, cancelled: [], troubles: [] };
  }

  /** To one task, or to all. It is durable when this resolves. */
  async order(task: string | undefined, instruction: UserCommand): Promise<void> {
    const { staging } = this.deps;
    const commit = await staging.write(redacted(instruction, this.redact), [], (await this.#readCharter()).identity);
    await staging.push({ [`orders/${commit}`]: commit });
    await (await this.execution()).giveOrder({ task, commit, isSteering: instruction.type === 'steer' });
  }

  /** For a run whose workflow has closed. */
  async recordEnding(): Promise<Ending> {
    const { status, rollout } = this;
    const { outcome, closedAt } = status.isRunning ? { outcome: undefined, closedAt: undefined } : status;
    const { id } = this.deps.run;
    const stopped = endingOfStop(id, rollout.state, stopOf(outcome, rollout.state.terms));
    const unlanded = failure('LandingBlocked', 'The fleet has finished, and its work has yet to land.', {
      hint: `\`myco resume ${id}\` lands it.`,
    });
    const ending: Ending = this.isOver ? { ...stopped, status: 'paused', error: unlanded } : stopped;
    if (!this.isOver) await this.#mirror.shutOutMerges((await this.#readCharter()).identity);
    this.deps.local.write({ type: 'session.ended', ...ending }, closedAt);
    await rollout.synced();
    return ending;
  }

  close(): Promise<void> {
    return this.#turns.run(() => closeAll(this.deps.closers));
  }

  #newMirror(): JournalSync {
    const { local, staging, run, resolvedPlan } = this.deps;
    return new JournalSync(local, staging, run.charter, resolvedPlan.tasks);
  }

  #readCharter(): Promise<RunManifest> {
    const { staging, run } = this.deps;
    return (this.#charter ??= readManifest(staging, run.charter));
  }
}

function stopOf(outcome: RunOutcome | undefined, { budgetUsd = 0 }: SessionSettings): Stop {
  if (!outcome)
    return {
      status: 'cancelled',
      error: failure('Cancelled', 'Temporal does not have its workflow, or someone has ended it there.'),
    };
  const { status, pause, spentUsd } = outcome;
  if (status === 'cancelled' || !pause) return { status: 'cancelled', error: failure('Cancelled', CANCELLED_BY_USER) };
  const ofBudget = `The budget of the session has run out: ${dollars(Math.max(0, budgetUsd - spentUsd))} of ${dollars(budgetUsd)} is left, which is too little for the next request.`;
  return { status: 'paused', error: failure(pause.code, pause.code === 'BudgetExhausted' ? ofBudget : pause.message) };
}

async function closeAll(closers: (() => unknown)[]): Promise<void> {
  for (const close of closers.splice(0).reverse()) await close();
}
