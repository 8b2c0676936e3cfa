import { once } from 'node:events';
import { childOf, ROOT } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { recordBaseCheck } from '../../orchestrator/plan-run.ts';
import { withSlotNumber } from '../../orchestrator/slot-numbers.ts';
import type { EntryOf, RolloutRecord } from '../../rollout/records.ts';
import type { Session } from '../../session/session.ts';
import type { GitWorkspace } from '../../workspace/git-workspace.ts';
import type { Lease } from '../git/journal.ts';
import { MAIN, taskJournal, type SubmittedWork, type MergeEntry, type MergeVerdict } from '../git/journal-entries.ts';
import type { FleetSettings, MergeRequest } from '../protocol.ts';
import { launchOnWorker, timed } from './sessions.ts';
import type { Attempt, RunCheckout } from './run-checkout.ts';

const OF_THE_RUN = ['check', 'plan.checked', 'plan.advanced', 'task.held', 'notice'];

type Submitted = MergeRequest['submissions'][number];

/** A session with no agents. It stays open between merges, so that the checkout which gates them stays set up. */
interface MergeSession {
  session: Session;
  workspace: GitWorkspace;
  /** Since the turn began. */
  records: RolloutRecord[];
  close(): Promise<unknown>;
}

/** Takes turns of a run's merge queue. Nothing of a turn counts until its one push, so it can be lost or repeated at any point. */
export class Merger {
  readonly #turns = new Semaphore();
  #mergeSession: MergeSession | undefined;

  constructor(private readonly checkout: RunCheckout) {}

  checkBase(terms: FleetSettings, attempt: Attempt): Promise<boolean> {
    return this.#turns.run(async () => {
      const { merges, run } = this.checkout;
      await this.checkout.catchUp();
      if (merges.isBaseChecked) return merges.redBase !== undefined;
      const [lease, mergeSession] = await this.#beginTurn(terms, attempt);
      const verdict = await withSlotNumber((slot) => {
        const env = { MYCO_SESSION: run.id, MYCO_SLOT: String(slot) };
        return mergeSession.workspace.checkBase(attempt.signal, env);
      });
      recordBaseCheck(ROOT, verdict, mergeSession.session.rollout);
      await endTurn(lease, mergeSession, [], []);
      return verdict.error !== undefined;
    }, attempt.signal);
  }

  merge(submissions: Submitted[], terms: FleetSettings, attempt: Attempt): Promise<string[]> {
    return this.#turns.run(async () => {
      const { merges } = this.checkout;
      await this.checkout.catchUp();
      const isJudged = ({ task, checkpoint }: Submitted): boolean =>
        merges.hasMerged(task) || merges.verdicts.get(task)?.checkpoint === checkpoint;
      const before = submissions.filter(({ task }) => merges.hasMerged(task)).map(({ task }) => task);
      const due = submissions.filter((submission) => !isJudged(submission));
      return [...before, ...(due.length > 0 ? await this.#judge(due, terms, attempt) : [])];
    }, attempt.signal);
  }

  async close(): Promise<void> {
    await this.#mergeSession?.close();
  }

  /** Resolves with the tasks that have merged. */
  async #judge(due: Submitted[], terms: FleetSettings, attempt: Attempt): Promise<string[]> {
    const { staging, merges, charter, run } = this.checkout;
    const { tip } = merges;
    const batch = await this.#handoversOf(due);
    const [lease, mergeSession] = await this.#beginTurn(terms, attempt);
    const { session, workspace } = mergeSession;
    await staging.handOver([tip, ...batch.map(({ head }) => head)]);
    if (workspace.queue.tip !== tip) await workspace.queue.advance(tip);
    // A commit with a task's trailer is taken for a forgery, unless it is known.
    for (const mark of [...merges.held.values(), ...batch.flatMap(({ marks }) => marks)])
      session.rollout.state.taskCommits.add(mark);

    const verdicts = await withSlotNumber((slot) =>
      allOrFirstError(
        batch.map(async ({ task: id, checkpoint, head, message, isHermetic }): Promise<MergeVerdict> => {
          const { title = id, verify } = charter.commission.tasks.find((task) => task.id === id) ?? {};
          const env = { MYCO_TASK: id, MYCO_SESSION: run.id, MYCO_SLOT: String(slot) };
          const job = {
            address: childOf(ROOT, id),
            id,
            title,
            host: session.hostPool.local,
            after: [],
            verify,
            env,
          };
          const submission = { job, head, message, isHermetic: async () => isHermetic, signal: attempt.signal };
          return { task: id, checkpoint, admission: await workspace.queue.submit(submission) };
        }),
      ),
    );
    const endings = batch.flatMap(({ task, summary, isEmpty: empty }, index): EntryOf<'task.ended'>[] => {
      const admission = verdicts[index]?.admission;
      return admission && 'commit' in admission
        ? [{ type: 'task.ended', task: childOf(ROOT, task), status: 'done', summary, commit: admission.commit, empty }]
        : [];
    });
    attempt.signal.throwIfAborted();
    await endTurn(lease, mergeSession, verdicts, endings);
    // Only now are they true, and only now may a hook hear of them.
    for (const ending of endings) session.rollout.appendNoWait(ending);
    return verdicts.filter(({ admission }) => 'commit' in admission).map(({ task }) => task);
  }

  async #handoversOf(due: Submitted[]): Promise<(Submitted & SubmittedWork)[]> {
    const { staging, run } = this.checkout;
    await staging.obtain(due.map(({ checkpoint }) => checkpoint));
    return Promise.all(
      due.map(async (submitted) => {
        const page = await taskJournal(staging, run.charter, submitted.task).pageAt(submitted.checkpoint);
        if (!page?.submission) throw new MycoError('Internal', `${submitted.task} has submitted nothing.`);
        return { ...submitted, ...page.submission };
      }),
    );
  }

  async #beginTurn(terms: FleetSettings, { epoch, isRetry }: Attempt): Promise<[Lease<MergeEntry>, MergeSession]> {
    const { merges, charter } = this.checkout;
    const lease = await merges.journal.lease(epoch, isRetry, charter.identity);
    if (this.#mergeSession?.session.stopped.aborted !== false) this.#mergeSession = await this.#open(terms);
    await this.#mergeSession.session.rollout.synced();
    this.#mergeSession.records.length = 0;
    return [lease, this.#mergeSession];
  }

  async #open({ sandbox }: FleetSettings): Promise<MergeSession> {
    const { checkout } = this;
    const { commission: resolvedPlan, ownModel } = checkout.charter;
    const stop = new AbortController();
    const records: RolloutRecord[] = [];
    let opened: Pick<MergeSession, 'session' | 'workspace'> | undefined;
    const { result } = await launchOnWorker({
      // Its integration branch moves, and so must not be that of the tasks' sessions.
      ref: checkout.newSession(`${checkout.run.id}-merges`),
      preflight: checkout.preflight({ sandbox, attended: false }),
      signal: stop.signal,
      checkpoints: [],
      onRecord: (record) => records.push(record),
      async prepare(session) {
        const { workspace } = await (
          await session.orchestrator()
        ).piecework(checkout.localised(resolvedPlan, ownModel));
        opened = { session, workspace };
        return async () => {
          await once(session.stopped, 'abort');
          return { status: 'done', text: '', landed: false, resumable: false };
        };
      },
    });
    if (!opened) throw new MycoError('Internal', 'The session started before it was prepared.');
    return { ...opened, records, close: () => (stop.abort(), result) };
  }
}

async function endTurn(
  lease: Lease<MergeEntry>,
  { session, workspace, records }: MergeSession,
  verdicts: MergeVerdict[],
  endings: EntryOf<'task.ended'>[],
): Promise<void> {
  await session.rollout.synced();
  // With no task, the branch was only catching up.
  const isNews = (record: RolloutRecord): boolean =>
    OF_THE_RUN.includes(record.type) && (record.type !== 'plan.advanced' || record.task !== undefined);
  const page = {
    records: [...records.filter(isNews).map(timed), ...endings.map((entry) => ({ time: Date.now(), entry }))],
    verdicts,
  };
  const { tip } = workspace.queue;
  const held = records.flatMap((record) => (record.type === 'task.held' ? [record.commit] : []));
  await lease.append(page, [tip, ...held], { [MAIN]: tip });
}

/** Unlike `Promise.all`, it leaves nothing running. */
async function allOrFirstError<T>(promises: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
