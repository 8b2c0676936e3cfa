import { once } from 'node:events';
import { childOf, ROOT } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { Semaphore } from '../../core/semaphore.ts';
import { recordBaseCheck } from '../../orchestrator/records.ts';
import { withSlotNumber } from '../../task/slot-numbers.ts';
import type { Entry, RolloutRecord } from '../../rollout/records.ts';
import type { Session } from '../../session/session.ts';
import { endRemoteTask, recordRemoteHeldWork } from '../../task/records-without-driver.ts';
import type { GitWorkspace } from '../../workspace/git-workspace.ts';
import type { Lease } from '../git/journal.ts';
import { MAIN, taskJournal } from '../git/journal-entries.ts';
import type { MergeEntry, MergeVerdict, StoredSubmission } from '../git/journal-entries.ts';
import type { MergeRequest } from '../protocol.ts';
import { launchOnWorker, toTimedRecord } from './sessions.ts';
import type { Attempt, RunCheckout } from './run-checkout.ts';

/** The records of the merge session that belong to the run, and so go into the journal. */
const SHARED_RECORDS = ['check', 'plan.checked', 'plan.advanced', 'task.held', 'notice'];

type Batch = Omit<MergeRequest, 'run'>;
type Terms = Omit<Batch, 'submissions'>;
type Submitted = Batch['submissions'][number];

/** A session with no agents. It stays open between merges, so that the checkout in which their gates run stays set up. */
interface MergeSession {
  session: Session;
  workspace: GitWorkspace;
  revision: string | undefined;
  /** The records that the session has written during the current `merge` or `checkBase` call. */
  records: RolloutRecord[];
  close(): Promise<unknown>;
}

/** The `merge` and `checkBase` activities. A call has no effect until its single push at the end, so it is safe to lose or repeat. */
export class MergeActivity {
  readonly #mutex = new Semaphore();
  #mergeSession: MergeSession | undefined;

  constructor(private readonly checkout: RunCheckout) {}

  checkBase(request: Terms, attempt: Attempt): Promise<boolean> {
    return this.#mutex.run(async () => {
      const { merges, run } = this.checkout;
      await this.checkout.catchUp();
      if (merges.isBaseChecked) return merges.redBase !== undefined;
      const [lease, mergeSession] = await this.#leaseAndOpenSession(request, attempt);
      const result = await withSlotNumber((slot) => {
        const env = { MYCO_SESSION: run.id, MYCO_SLOT: String(slot) };
        return mergeSession.workspace.checkBase(attempt.signal, env);
      });
      recordBaseCheck(ROOT, result, mergeSession.session.rollout);
      await pushResults(lease, mergeSession, [], []);
      return result.error !== undefined;
    }, attempt.signal);
  }

  merge({ submissions, ...request }: Batch, attempt: Attempt): Promise<string[]> {
    return this.#mutex.run(async () => {
      const { merges } = this.checkout;
      await this.checkout.catchUp();
      const hasVerdict = ({ task, checkpoint }: Submitted): boolean =>
        merges.hasMerged(task) || merges.verdicts.get(task)?.checkpoint === checkpoint;
      const before = submissions.filter(({ task }) => merges.hasMerged(task)).map(({ task }) => task);
      const due = submissions.filter((submission) => !hasVerdict(submission));
      return [...before, ...(due.length > 0 ? await this.#mergeBatch({ ...request, submissions: due }, attempt) : [])];
    }, attempt.signal);
  }

  async close(): Promise<void> {
    await this.#mergeSession?.close();
  }

  /** Merges a batch of submissions, and pushes the results to the merge journal. Resolves with the ids of the tasks that merged. */
  async #mergeBatch({ submissions: due, ...request }: Batch, attempt: Attempt): Promise<string[]> {
    const { staging, merges, run } = this.checkout;
    const { plan } = await this.checkout.revisionAt(request.revision);
    const { tip } = merges;
    const { signal } = attempt;
    const batch = await this.#readSubmissions(due);
    const [lease, mergeSession] = await this.#leaseAndOpenSession(request, attempt);
    const { session, workspace } = mergeSession;
    await staging.copyToProject([tip, ...batch.map(({ head }) => head)]);
    if (workspace.queue.tip !== tip) await workspace.queue.advance(tip);

    // A task that fixes held work brings in that work's task commits, which must not be taken for forged ones.
    const held = [...merges.verdicts.values()].filter(({ task }) => merges.held.has(childOf(ROOT, task)));
    const heldCommits = [...merges.held.values(), ...(await this.#readSubmissions(held)).flatMap(({ marks }) => marks)];
    const endings: Entry[] = [];
    const afterPush = { appendNoWait: (entry: Entry): void => void endings.push(entry) };
    const verdicts = await withSlotNumber((slot) =>
      allOrFirstError(
        batch.map(async ({ task: id, checkpoint, head, message, ...work }): Promise<MergeVerdict> => {
          const { title = id, verify } = plan.tasks.find((each) => each.id === id) ?? {};
          const env = { MYCO_TASK: id, MYCO_SESSION: run.id, MYCO_SLOT: String(slot) };
          const task = { address: childOf(ROOT, id), id, title, host: session.hostPool.local, after: [], verify, env };
          const taskCommits = [...heldCommits, ...work.marks];
          const isHermetic = async (): Promise<boolean> => work.isHermetic;
          const result = await workspace.queue.submit({ task, head, message, isHermetic, taskCommits, signal });
          if ('tip' in result) return { task: id, checkpoint, admission: result };
          const { commit, isHeld } = result;
          if (isHeld) recordRemoteHeldWork(task.address, commit, session.rollout);
          endRemoteTask(
            task.address,
            { status: 'done', summary: work.summary, commit, empty: work.isEmpty },
            afterPush,
          );
          return { task: id, checkpoint, admission: { commit }, assumptions: work.assumptions };
        }),
      ),
    );
    signal.throwIfAborted();
    await pushResults(lease, mergeSession, verdicts, endings);
    // The tasks are done only once the push has succeeded, so their endings, which run `task_end` hooks, are recorded only now.
    for (const ending of endings) session.rollout.appendNoWait(ending);
    return verdicts.filter(({ admission }) => 'commit' in admission).map(({ task }) => task);
  }

  async #readSubmissions(due: Submitted[]): Promise<(Submitted & StoredSubmission)[]> {
    const { staging, run } = this.checkout;
    await staging.fetchCommits(due.map(({ checkpoint }) => checkpoint));
    return Promise.all(
      due.map(async (submitted) => {
        const page = await taskJournal(staging, run.charter, submitted.task).entryAt(submitted.checkpoint);
        if (!page?.submission) throw new MycoError('Internal', `${submitted.task} has submitted nothing.`);
        return { ...submitted, ...page.submission };
      }),
    );
  }

  async #leaseAndOpenSession(request: Terms, { epoch, isRetry }: Attempt): Promise<[Lease<MergeEntry>, MergeSession]> {
    const { merges, manifest } = this.checkout;
    const lease = await merges.journal.lease(epoch, isRetry, manifest.identity);
    // A merge session knows only the tasks of the plan's revision that it was opened on, so a new revision needs a new session.
    if (this.#mergeSession?.revision !== request.revision) await this.close();
    if (this.#mergeSession?.session.stopped.aborted !== false) this.#mergeSession = await this.#open(request);
    await this.#mergeSession.session.rollout.synced();
    this.#mergeSession.records.length = 0;
    return [lease, this.#mergeSession];
  }

  async #open({ terms: { model, sandbox }, revision }: Terms): Promise<MergeSession> {
    const { checkout } = this;
    const [{ plan: resolvedPlan }, { ownModel }] = [await checkout.revisionAt(revision), checkout.manifest];
    const stop = new AbortController();
    const records: RolloutRecord[] = [];
    let opened: Pick<MergeSession, 'session' | 'workspace'> | undefined;
    const { result } = await launchOnWorker({
      // This session moves its integration branch, which is named after its id. So it needs a different id from the tasks' sessions.
      ref: checkout.newSession({ id: `${checkout.run.id}-merges` }),
      preflight: checkout.preflight({ model, sandbox, attended: false }, resolvedPlan),
      signal: stop.signal,
      checkpoints: [],
      onRecord: (record) => records.push(record),
      async prepare(session) {
        const orchestrator = await session.orchestrator();
        const { workspace } = await orchestrator.openUnscheduled(checkout.localisePlan(resolvedPlan, ownModel));
        opened = { session, workspace };
        return async () => {
          await once(session.stopped, 'abort');
          return { status: 'done', text: '', landed: false, resumable: false };
        };
      },
    });
    if (!opened) throw new MycoError('Internal', 'The session started before it was prepared.');
    return { ...opened, revision, records, close: () => (stop.abort(), result) };
  }
}

async function pushResults(
  lease: Lease<MergeEntry>,
  { session, workspace, records }: MergeSession,
  verdicts: MergeVerdict[],
  endings: Entry[],
): Promise<void> {
  await session.rollout.synced();
  // A `plan.advanced` with no task only caught this session's branch up with the remote.
  const isShared = (record: RolloutRecord): boolean =>
    SHARED_RECORDS.includes(record.type) && (record.type !== 'plan.advanced' || record.task !== undefined);
  const timed = records.filter(isShared).map(toTimedRecord);
  const page = { records: [...timed, ...endings.map((entry) => ({ time: Date.now(), entry }))], verdicts };
  const { tip } = workspace.queue;
  const held = records.flatMap((record) => (record.type === 'task.held' ? [record.commit] : []));
  await lease.append(page, [tip, ...held], { [MAIN]: tip });
}

/** Like `Promise.all`, but rejects only once every promise has settled. */
async function allOrFirstError<T>(promises: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
