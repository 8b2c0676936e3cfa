import { refuseUnfitAgents } from '../../session/external-agent-checks.ts';
import { usesOfPlan } from '../../session/model-uses.ts';
import { onAbort } from '../../core/abort.ts';
import { childOf, ROOT, type Address } from '../../core/address.ts';
import { fallBackTo, messageOf, MycoError } from '../../core/errors.ts';
import { PlanState } from '../../orchestrator/plan-state.ts';
import { modelsOf } from '../../orchestrator/resolve-plan.ts';
import { upstreamContext } from '../../orchestrator/upstream-context.ts';
import { needsOf } from '../../rollout/plan-facts.ts';
import type { ResolvedPlan, TaskSpec } from '../../rollout/plan-records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionState } from '../../rollout/state.ts';
import { beginRootAssignment } from '../../session/plan.ts';
import type { Session, Work } from '../../session/session.ts';
import type { Result } from '../../session/control/views.ts';
import type { RemoteQueueOptions, Suspension, TaskDriver } from '../../task/driver.ts';
import type { UpstreamContext } from '../../task/prompt.ts';
import { recordUserRetry } from '../../task/records-without-driver.ts';
import type { GitWorkspace } from '../../workspace/git-workspace.ts';
import type { KeptCheckouts } from '../../workspace/worktree/plan-worktrees.ts';
import type { StartPoint } from '../../workspace/workspace.ts';
import type { StoredEntry } from '../git/journal.ts';
import { taskJournal, type TaskEntry } from '../git/journal-entries.ts';
import type { Revision } from '../git/revision.ts';
import type { FleetSettings, TaskResult } from '../protocol.ts';
import { Checkpoints } from './checkpoints.ts';
import { applyUserCommands } from './apply-user-commands.ts';
import { BudgetLease } from './budget-lease.ts';
import type { KeptFolder } from './kept-folders.ts';
import { launchOnWorker } from './sessions.ts';
import type { Attempt, RunCheckout } from './run-checkout.ts';
import type { Schedule } from '../../task/task.ts';

/** The `runTask` activity: runs a session with one task alone, from that task's last checkpoint until its work is ready to merge. */
export class TaskActivity {
  readonly #address: Address;
  readonly #task: TaskSpec;
  readonly #stop = new AbortController();
  #rejected: RemoteQueueOptions['rejected'];
  #submission: TaskEntry['submission'];
  /** The folders of an earlier task that this task reuses. */
  #inherited: KeptFolder | undefined;
  /** The checkouts that this task leaves for a later one. */
  #checkouts: KeptCheckouts | undefined;
  #suspension: Suspension['status'] | undefined;
  #account: { state: SessionState; earlierUsd: number; budgetLease?: BudgetLease } | undefined;

  constructor(
    private readonly checkout: RunCheckout,
    private readonly revision: Revision,
    id: string,
    private readonly settings: FleetSettings,
    private readonly attempt: Attempt,
  ) {
    const task = revision.plan.tasks.find((each) => each.id === id);
    if (!task) throw new MycoError('Internal', `The plan has no task "${id}".`);
    this.#task = task;
    this.#address = childOf(ROOT, id);
  }

  async run(): Promise<TaskResult> {
    const { checkout, attempt } = this;
    const { staging, merges, manifest, deps } = checkout;
    const journal = taskJournal(staging, checkout.run.charter, this.#task.id);
    const [fetched] = await Promise.all([checkout.catchUp(journal.folder), checkout.userCommands.refresh()]);
    const stored = await journal.readTo(journal.tipIn(fetched));
    const known = this.#resultOnRecord(stored);
    if (known) return known;

    const earlier = stored.map(({ page }) => page);
    const lease = await journal.lease(attempt.epoch, attempt.isRetry || stored.length > 0, manifest.identity);
    const held = this.#task.after.flatMap((id) => merges.held.get(childOf(ROOT, id)) ?? []);
    const startPoint = { tip: merges.tip, held };
    await staging.copyToProject([startPoint.tip, ...held, ...earlier.flatMap(({ kept }) => kept)]);
    // Only a new task reuses kept folders. One that has run before would mistake the kept worktree for its own.
    this.#inherited = earlier.length === 0 ? checkout.keptFolders.take() : undefined;
    const ref = checkout.newSession({ folder: this.#inherited?.session });
    const checkpoints = new Checkpoints({
      staging,
      lease,
      earlier,
      location: { worker: deps.name, folder: checkout.workFolderOf(ref.folder) },
      intervalMs: manifest.settings.fleet.checkpoint_seconds * 1000,
      onSuperseded: () => this.#stop.abort(),
      onFailure: (error) => deps.warn(`${this.#task.id} has missed a checkpoint: ${messageOf(error)}`),
    });
    const unhook = onAbort(attempt.signal, () => this.#stop.abort());
    let conclusion: TaskResult | undefined;
    try {
      const { result } = await launchOnWorker({
        ref,
        preflight: checkout.preflight(this.settings, this.revision.plan),
        attended: this.settings.attended,
        signal: this.#stop.signal,
        checkpoints: earlier,
        otherSessions: checkout.answers,
        onRecord: checkpoints.add,
        prepare: (session) => this.#prepare(session, startPoint, checkpoints),
      });
      conclusion = await this.#conclude(await result, checkpoints);
      return conclusion;
    } catch (error) {
      await this.#account?.budgetLease?.giveBack(chargedIn(this.#account.state));
      throw error;
    } finally {
      unhook();
      await this.#tidy(ref.folder, conclusion);
    }
  }

  /** The result, if the journals already show one: an earlier attempt may have finished, and died before Temporal heard of it. */
  #resultOnRecord(stored: StoredEntry<TaskEntry>[]): TaskResult | undefined {
    const { merges, userCommands } = this.checkout;
    const { id } = this.#task;
    if (merges.hasMerged(id)) return { status: 'done' };
    const last = stored.at(-1);
    if (!last) return undefined;
    const { submission, lastOrder } = last.page;
    const entries = stored.flatMap(({ page }) => page.records.map(({ entry }) => entry));
    const own = entries.filter((entry) => 'task' in entry && entry.task === this.#address);
    if (this.#retriesAfter(own.filter((entry) => entry.type === 'task.retried')).length > 0) return undefined;
    const latest = own.findLast(({ type }) => type === 'task.ended' || type === 'task.retried');
    if (latest?.type === 'task.ended') return { status: latest.status === 'failed' ? 'failed' : 'cancelled' };
    if (!submission) return undefined;
    const verdict = merges.verdicts.get(id);
    if (verdict?.checkpoint === last.commit && 'tip' in verdict.admission)
      this.#rejected = { head: submission.head, failure: verdict.admission };
    else if (userCommands.forTask(id, lastOrder).length === 0)
      return { status: 'submitted', checkpoint: last.commit, lastOrder };
    return undefined;
  }

  /** The user's retries of this task that its session has not recorded yet. */
  #retriesAfter(recorded: { cause: string }[]): Revision['retries'] {
    const count = recorded.filter(({ cause }) => cause === 'user').length;
    return this.revision.retries.filter(({ task }) => task === this.#address).slice(count);
  }

  #recordRetries(rollout: Rollout): void {
    const facts = rollout.state.tasks.get(this.#address);
    for (const retry of facts ? this.#retriesAfter(facts.retries) : []) recordUserRetry(this.#address, retry, rollout);
  }

  async #prepare(session: Session, startPoint: StartPoint, checkpoints: Checkpoints): Promise<Work> {
    const { rollout, restorer, orchestrator, budget, preflight, stopped } = session;
    const { checkout, attempt } = this;
    const { state } = rollout;
    const { id } = this.#task;
    const earlierUsd = chargedIn(state);
    const holder = { task: id, epoch: attempt.epoch };
    const budgetLease =
      this.settings.budgetUsd === undefined
        ? undefined
        : new BudgetLease(checkout.deps.temporal, checkout.run.id, holder, earlierUsd, session);
    this.#account = { state, earlierUsd, budgetLease };
    budget.shared = budgetLease;

    const plan = await this.#localPlan(session);
    // A task that has run before must be reopened before its agent is restored. A new task's retries are recorded by the call below.
    this.#recordRetries(rollout);
    await restorer.restore(orchestrator);
    const { workspace, createDriver } = await (await orchestrator()).openUnscheduled(plan, startPoint);
    for (const warning of workspace.warnings) preflight.warn(warning);
    if (this.#inherited) await workspace.worktrees.adopt(this.#inherited.checkouts);

    return async () => {
      const { root, end } = beginRootAssignment(session, preflight.locations.project);
      session.supervisor.update(root, { isRunningPlan: true });
      let unfollow: (() => void) | undefined;
      try {
        const driver = createDriver(plan.tasks[0] ?? this.#task, 0);
        this.#recordRetries(rollout);
        const applyCommands = (): Promise<void> => applyUserCommands(id, checkout.userCommands, session, checkpoints);
        await applyCommands();
        unfollow = checkout.userCommands.follow(() => void applyCommands());
        checkpoints.watch({ rollout, stopped, orchestrator: await orchestrator() });
        await this.#drive(driver, workspace, state);
        return { status: 'done', text: '', landed: false, resumable: false };
      } catch (error) {
        session.halt(error);
        throw error;
      } finally {
        unfollow?.();
        await end({ status: 'done', summary: '', reported: false });
      }
    };
  }

  async #drive(driver: TaskDriver, workspace: GitWorkspace, state: SessionState): Promise<void> {
    const { isBaseUnfit, redBase } = this.checkout.merges;
    // A `run` command that was cut off always starts again, since the last checkpoint may be too old to show whether it had begun.
    const remoteQueue = { rejected: this.#rejected, restartsCommand: this.#task.run !== undefined };
    const result = isBaseUnfit
      ? { status: 'failed' as const, error: redBase }
      : await driver.run(this.#schedule(state), remoteQueue);
    if (result.status === 'asking' || result.status === 'requeued') {
      this.#suspension = result.status;
      this.#stop.abort();
      return driver.cleanUp({ status: 'pending' });
    }
    if (result.status !== 'submitted') {
      driver.end(result);
      return driver.cleanUp(result);
    }
    this.#checkouts = workspace.worktrees.keep(this.#address);
    // Do not submit the work if a message or a pause has just arrived, since neither could take effect once the work has merged.
    const { unread, paused } = state.agent(this.#address);
    if (!paused && !unread.some(({ kind }) => kind === 'message'))
      this.#submission = { ...result.work, marks: [...state.taskCommits] };
    // Stop the session with the task still open, so that a later session can continue the task if the merge queue rejects the work.
    this.#stop.abort();
    // This frees the task's agent, and then rejects with `Cancelled`, as any step of a stopped session does.
    return driver.cleanUp({ status: 'pending' });
  }

  /** The plan cut down to this task. Throws if this machine cannot use one of its models, so that another fleet worker gets the task. */
  async #localPlan({ preflight }: Session): Promise<ResolvedPlan> {
    const [{ plan }, { ownModel }] = [this.revision, this.checkout.manifest];
    const names = new Set(modelsOf(this.#task));
    for (const name of names) if (name && name !== ownModel) await preflight.model(name);
    const own = names.has(ownModel) ? (await preflight.model()).name : ownModel;
    const listed = plan.listed.filter(({ id }) => id === this.#task.id);
    const local = this.checkout.localisePlan({ ...plan, listed, tasks: [this.#task] }, own);
    refuseUnfitAgents(usesOfPlan({ ...local, reviewModel: undefined }), preflight);
    return local;
  }

  async #conclude({ status, error }: Result, checkpoints: Checkpoints): Promise<TaskResult> {
    if (!this.#account) throw new MycoError('Internal', 'The session ended before it was prepared.');
    const { state, earlierUsd } = this.#account;
    const checkpoint = await checkpoints.finish(state, this.#submission);
    const bill = { epoch: this.attempt.epoch, usd: chargedIn(state) - earlierUsd };
    const { ending } = state.task(this.#address);
    if (this.#submission) return { status: 'submitted', checkpoint, lastOrder: checkpoints.lastOrder, bill };
    if (this.#suspension === 'asking') return { status: 'asking', lastOrder: checkpoints.lastOrder, bill };
    if (this.#suspension) return { status: 'requeued', needs: this.#needs(state), bill };
    if (ending) return { status: ending.status === 'failed' ? 'failed' : 'cancelled', bill };
    if (status === 'cancelled' || !error) return { status: 'stopped', bill };
    // An outage or a wrong key may affect only this machine, so the error is thrown for Temporal to try another fleet worker.
    // The run pauses instead if the money has run out, or if this session has already waited for the outage to end.
    const hasWaited = state.outages.size > 0;
    if (error.code !== 'BudgetExhausted' && error.code !== 'CreditExhausted' && !hasWaited)
      throw MycoError.fromJSON(error);
    return { status: 'paused', pause: { code: error.code, message: error.message }, bill };
  }

  #needs(state: SessionState): string[] {
    return needsOf(state.task(this.#address));
  }

  #schedule(state: SessionState): Schedule {
    const { merges } = this.checkout;
    const whyNotWaitFor = (others: string[]): string | undefined => {
      const isRepeated = others.some((other) => this.#needs(state).includes(other) && !merges.hasMerged(other));
      if (isRepeated) return 'that would be a cycle, or one of them has failed';
      return new PlanState(
        this.revision.plan.tasks.map((task) => (task === this.#task ? this.#withNeeds(state) : task)),
      ).whyNotWaitFor(this.#task.id, others);
    };
    return { upstream: () => this.#upstream(this.#withNeeds(state)), whyNotWaitFor };
  }

  #withNeeds(state: SessionState): TaskSpec {
    const merged = this.#needs(state).filter((other) => this.checkout.merges.hasMerged(other));
    return { ...this.#task, after: [...new Set([...this.#task.after, ...merged])] };
  }

  #upstream(task: TaskSpec): UpstreamContext {
    const { merges, userCommands } = this.checkout;
    // Steering for the whole plan is left out, since it reaches this task as mail.
    const steering = userCommands.all.flatMap(({ task: id, command }) =>
      command.type === 'steer' && id ? [{ task: id, agent: command.agent, text: command.text }] : [],
    );
    const summaryOf = (id: string): string | undefined => merges.summaries.get(childOf(ROOT, id));
    const assumptionsOf = (id: string): string[] => merges.verdicts.get(id)?.assumptions ?? [];
    const plan = new PlanState(this.revision.plan.tasks);
    return upstreamContext(task, plan, { summaryOf, assumptionsOf, steering, redBase: merges.redBase });
  }

  /** Removes the session's folders and branches. A failure here is ignored, since it must not change the task's result. */
  async #tidy(session: string, result: TaskResult | undefined): Promise<void> {
    const { project, run } = this.checkout;
    const branch = `refs/heads/myco/${run.id}/tasks/${this.#task.id}`;
    const chores: Promise<unknown>[] = [
      this.#leaveFolders(session, result),
      project.attempt(['update-ref', '--stdin'], {
        stdin: ['', '+backup', '+earlier'].map((end) => `delete ${branch}${end}\n`).join(''),
      }),
    ];
    await Promise.all(chores.map((chore) => chore.catch(fallBackTo(undefined))));
  }

  async #leaveFolders(session: string, result: TaskResult | undefined): Promise<unknown> {
    const { checkout } = this;
    const [work, checkouts] = [checkout.workFolderOf(session), this.#checkouts];
    const hasFiles = [...(this.#account?.state.tasks.values() ?? [])].some(({ ending }) => ending?.folder);
    if (hasFiles) return checkout.keep();
    if (checkouts && result?.status === 'submitted')
      return checkout.keptFolders.add({ session, work, checkouts, task: this.#task.id, checkpoint: result.checkpoint });
    return Promise.all([work, session].map((path) => checkout.project.api.remove({ path })));
  }
}

function chargedIn({ agents }: SessionState): number {
  return agents.get(ROOT)?.chargedUsd ?? 0;
}
