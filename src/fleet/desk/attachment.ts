import { join } from 'node:path';
import { loadConfig, type Config } from '../../config/config.ts';
import { locate } from '../../config/locations.ts';
import { childOf, ROOT } from '../../core/address.ts';
import { CANCELLED_BY_USER, failure, fallBackTo, MycoError } from '../../core/errors.ts';
import { redacted, redactor, type Redact } from '../../core/secrets.ts';
import { Serial } from '../../core/serial.ts';
import { dollars } from '../../core/usage.ts';
import { readHistory } from '../../rollout/history.ts';
import type { Commission } from '../../rollout/plan-records.ts';
import type { Ending, RolloutRecord, Terms } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionRef } from '../../rollout/session-folder.ts';
import { errandMachines } from '../../session/errand.ts';
import { lockSession } from '../../session/lock.ts';
import { refuseIfUnfit } from '../../session/resume-checks.ts';
import { endingOfStop, type Stop } from '../../session/stop.ts';
import { Git } from '../../workspace/git.ts';
import { readCharter, type Charter } from '../git/charter.ts';
import { Depot } from '../git/depot.ts';
import type { Instruction } from '../git/pages.ts';
import type { RunOutcome, RunRef } from '../protocol.ts';
import { connect } from '../temporal.ts';
import { settleBranches } from './branches.ts';
import { Copybook } from './copybook.ts';
import { Execution, graphOf, type Standing } from './execution.ts';
import { Mirror } from './mirror.ts';

interface Parts {
  run: RunRef;
  config: Config;
  commission: Commission;
  book: Copybook;
  project: Git;
  depot: Depot;
  /** Connects when it is first called, since a run that is over needs no server. */
  execution: () => Promise<Execution>;
  closers: (() => unknown)[];
}

export function depotFolderOf({ folder }: SessionRef): string {
  return join(folder, 'depot.git');
}

/** The hold that one process of the user's has on a fleet run. The run needs none: this only copies its records, and passes orders on. */
export class Attachment {
  readonly rollout: Rollout;
  readonly redact: Redact;
  readonly execution: Parts['execution'];
  /** As of the last look. */
  standing: Standing = { isRunning: true, cancelled: [], troubles: [] };
  readonly #turns = new Serial();
  #mirror: Mirror;
  #charter: Promise<Charter> | undefined;
  #settledAt = '';

  private constructor(private readonly parts: Parts) {
    this.rollout = parts.book.rollout;
    this.redact = redactor(parts.config.secrets);
    this.execution = parts.execution;
    this.#mirror = this.#newMirror();
  }

  /** Throws `SessionBusy` if another process has it. */
  static async open(
    ref: SessionRef,
    env: NodeJS.ProcessEnv,
    onRecord: (record: RolloutRecord) => void,
  ): Promise<Attachment> {
    const closers: Parts['closers'] = [await lockSession(ref)];
    try {
      const history = await readHistory(ref.folder);
      refuseIfUnfit(history, undefined);
      const { fleet, cwd } = history.header;
      const commission = history.state.commissions.get(ROOT)?.commission;
      if (!fleet || !commission?.tasks.every(({ id }) => history.state.agents.has(childOf(ROOT, id))))
        throw new MycoError('UsageInvalid', `Session ${ref.id} was cut off before it reached its fleet.`, {
          hint: 'Run the plan again.',
        });
      const { remote, charter, ...venue } = fleet;
      const locations = locate(cwd, { ...env, MYCO_HOME: join(ref.folder, '..', '..') });
      const config = loadConfig(locations, env, {});
      const book = await Copybook.open(ref.folder, { redact: redactor(config.secrets), onRecord });
      const machines = errandMachines(locations, config);
      closers.push(
        () => book.rollout.close(),
        () => machines.close(),
      );
      const run = { id: ref.id, remote, charter };
      const project = new Git(machines.local.host, locations.project);
      let connected: Promise<Execution> | undefined;
      const execution = (): Promise<Execution> =>
        (connected ??= connect(env, venue).then((temporal) => new Execution(temporal, ref.id)));
      closers.push(() => connected?.then((each) => each.close(), fallBackTo(undefined)));
      const depot = await Depot.open(depotFolderOf(ref), project, run);
      return new Attachment({ run, config, commission, book, project, depot, execution, closers });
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
  look(): Promise<Standing> {
    return this.#turns.run(async () => {
      // Asked first, so that the journals have all that it speaks of.
      const standing = await (await this.execution()).standing();
      await this.#mirror.copy().catch((error: unknown) => {
        // It may have read pages that it did not get to copy.
        this.#mirror = this.#newMirror();
        throw error;
      });
      this.#mirror.conclude(standing.cancelled, !standing.isRunning && standing.outcome?.status === 'finished');
      await this.settleBranches(standing.isRunning);
      return (this.standing = standing);
    });
  }

  async settleBranches(isRunning: boolean): Promise<void> {
    const { book, depot, project } = this.parts;
    const now = `${this.rollout.state.lastSeq} ${isRunning}`;
    await this.rollout.synced();
    if (now !== this.#settledAt) await settleBranches(book, depot, project, isRunning);
    this.#settledAt = now;
  }

  /** Starts the workflow on the tasks that are left, or changes its terms if it is running. */
  async goOn(terms: Terms, attended: boolean, isResumed: boolean): Promise<void> {
    const { run, config, commission } = this.parts;
    const { standing, rollout } = this;
    const { state } = rollout;
    const execution = await this.execution();
    const fleetTerms = { ...terms, attended: attended || config.settings.approvals.unattended === 'wait' };
    const isChanged = Object.entries(terms).some(([name, value]) => value !== state.terms[name as keyof Terms]);
    if (standing.isRunning && isChanged) await execution.changeTerms(fleetTerms);
    if (isResumed && (isChanged || !standing.isRunning || state.ending))
      await rollout.append({ type: 'session.resumed', terms });
    if (standing.isRunning) return;

    const { settings } = await this.#readCharter();
    const endings = commission.tasks.flatMap(({ id }) => {
      const { ending } = state.task(childOf(ROOT, id));
      return ending ? [[id, ending.status] as const] : [];
    });
    const { spentUsd: billedUsd = 0, orders = [] } = standing.outcome ?? {};
    // With no budget, an attempt that was lost has sent no bill.
    const spentUsd = Math.max(billedUsd, state.agent(ROOT).chargedUsd);
    const graph = graphOf(commission, new Map(endings));
    await execution.start({
      run,
      terms: fleetTerms,
      graph,
      batch: settings.orchestrate.batch,
      heartbeatSeconds: settings.fleet.heartbeat_seconds,
      spentUsd,
      orders,
    });
    this.standing = { isRunning: true, cancelled: [], troubles: [] };
  }

  /** To one task, or to all. It is durable when this resolves. */
  async order(task: string | undefined, instruction: Instruction): Promise<void> {
    const { depot } = this.parts;
    const commit = await depot.write(redacted(instruction, this.redact), [], (await this.#readCharter()).identity);
    await depot.push({ [`orders/${commit}`]: commit });
    await (await this.execution()).giveOrder({ task, commit, isSteering: instruction.type === 'steer' });
  }

  /** For a run whose workflow has closed. */
  async recordEnding(): Promise<Ending> {
    const { standing, rollout } = this;
    const { outcome, closedAt } = standing.isRunning ? { outcome: undefined, closedAt: undefined } : standing;
    const { id } = this.parts.run;
    const stopped = endingOfStop(id, rollout.state, stopOf(outcome, rollout.state.terms));
    const unlanded = failure('LandingBlocked', 'The fleet has finished, and its work has yet to land.', {
      hint: `\`myco resume ${id}\` lands it.`,
    });
    const ending: Ending = this.isOver ? { ...stopped, status: 'paused', error: unlanded } : stopped;
    if (!this.isOver) await this.#mirror.shutOutMerges((await this.#readCharter()).identity);
    this.parts.book.write({ type: 'session.ended', ...ending }, closedAt);
    await rollout.synced();
    return ending;
  }

  close(): Promise<void> {
    return this.#turns.run(() => closeAll(this.parts.closers));
  }

  #newMirror(): Mirror {
    const { book, depot, run, commission } = this.parts;
    return new Mirror(book, depot, run.charter, commission.tasks);
  }

  #readCharter(): Promise<Charter> {
    const { depot, run } = this.parts;
    return (this.#charter ??= readCharter(depot, run.charter));
  }
}

function stopOf(outcome: RunOutcome | undefined, { budgetUsd = 0 }: Terms): Stop {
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
