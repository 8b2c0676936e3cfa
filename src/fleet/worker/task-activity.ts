import { onAbort } from '../../core/abort.ts';
import { childOf, ROOT, type Address } from '../../core/address.ts';
import { fallBackTo, messageOf, MycoError } from '../../core/errors.ts';
import type { UpstreamContext } from '../../orchestrator/brief.ts';
import { tasksBehind } from '../../orchestrator/schedule.ts';
import { dependentsOf } from '../../plan/graph.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import type { ResolvedPlan, TaskSpec } from '../../rollout/plan-records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionState } from '../../rollout/state.ts';
import { beginRootAssignment } from '../../session/plan.ts';
import type { Session, Work } from '../../session/session.ts';
import type { Result } from '../../session/control/views.ts';
import type { StoredEntry } from '../git/journal.ts';
import { taskJournal, type TaskEntry } from '../git/journal-entries.ts';
import type { FleetSettings, TaskResult } from '../protocol.ts';
import { Checkpoints } from './checkpoints.ts';
import { Hatch, type Footing, type Refusal } from './hatch.ts';
import { obey } from './apply-user-commands.ts';
import { BudgetLease } from './budget-lease.ts';
import { launchOnWorker } from './sessions.ts';
import type { Attempt, RunCheckout } from './run-checkout.ts';

/** One attempt at a task: a session with that task alone, which goes on from the last checkpoint as far as the merge queue. */
export class TaskActivity {
  readonly #address: Address;
  readonly #order: TaskSpec;
  readonly #stop = new AbortController();
  #refusal: Refusal | undefined;
  #hatch: Hatch | undefined;
  #account: { state: SessionState; earlierUsd: number; budgetLease?: BudgetLease } | undefined;

  constructor(
    private readonly checkout: RunCheckout,
    id: string,
    private readonly terms: FleetSettings,
    private readonly attempt: Attempt,
  ) {
    const order = checkout.charter.commission.tasks.find((task) => task.id === id);
    if (!order) throw new MycoError('Internal', `The plan has no task "${id}".`);
    this.#order = order;
    this.#address = childOf(ROOT, id);
  }

  async run(): Promise<TaskResult> {
    const { checkout, attempt } = this;
    const { staging, merges, charter, deps } = checkout;
    const journal = taskJournal(staging, checkout.run.charter, this.#order.id);
    const [fetched] = await Promise.all([checkout.catchUp(journal.folder), checkout.orders.refresh()]);
    const filed = await journal.readTo(journal.tipIn(fetched));
    const known = this.#resultOnRecord(filed);
    if (known) return known;

    const earlier = filed.map(({ page }) => page);
    const lease = await journal.lease(attempt.epoch, attempt.isRetry || filed.length > 0, charter.identity);
    const held = this.#order.after.flatMap((id) => merges.held.get(childOf(ROOT, id)) ?? []);
    const footing = { tip: merges.tip, held };
    await staging.handOver([footing.tip, ...held, ...earlier.flatMap(({ kept }) => kept)]);
    const ref = checkout.newSession();
    const checkpoints = new Checkpoints({
      staging,
      lease,
      earlier,
      place: { worker: deps.name, folder: checkout.workFolderOf(ref.folder) },
      intervalMs: charter.settings.fleet.checkpoint_seconds * 1000,
      onSuperseded: () => this.#stop.abort(),
      onFailure: (error) => deps.warn(`${this.#order.id} has missed a checkpoint: ${messageOf(error)}`),
    });
    const unhook = onAbort(attempt.signal, () => this.#stop.abort());
    try {
      const { result } = await launchOnWorker({
        ref,
        preflight: checkout.preflight(this.terms),
        attended: this.terms.attended,
        signal: this.#stop.signal,
        checkpoints: earlier,
        onRecord: checkpoints.add,
        prepare: (session) => this.#prepare(session, footing, checkpoints),
      });
      return await this.#conclude(await result, checkpoints);
    } catch (error) {
      await this.#account?.budgetLease?.giveBack(chargedIn(this.#account.state));
      throw error;
    } finally {
      unhook();
      await this.#tidy(ref.folder);
    }
  }

  /** An earlier attempt may have got there, and been lost before it could say so. */
  #resultOnRecord(filed: StoredEntry<TaskEntry>[]): TaskResult | undefined {
    const { merges, orders } = this.checkout;
    const { id } = this.#order;
    if (merges.hasMerged(id)) return { status: 'done' };
    const last = filed.at(-1);
    if (!last) return undefined;
    const { submission, lastOrder } = last.page;
    for (const { entry } of filed.flatMap(({ page }) => page.records))
      if (entry.type === 'task.ended' && entry.task === this.#address)
        return { status: entry.status === 'failed' ? 'failed' : 'cancelled' };
    if (!submission) return undefined;
    const verdict = merges.verdicts.get(id);
    if (verdict?.checkpoint === last.commit) this.#refusal = { head: submission.head, admission: verdict.admission };
    else if (orders.to(id, lastOrder).length === 0) return { status: 'submitted', checkpoint: last.commit, lastOrder };
    return undefined;
  }

  async #prepare(session: Session, footing: Footing, checkpoints: Checkpoints): Promise<Work> {
    const { rollout, restorer, orchestrator, budget, preflight, stopped } = session;
    const { checkout, attempt } = this;
    const { state } = rollout;
    const { id, run } = this.#order;
    const earlierUsd = chargedIn(state);
    const holder = { task: id, epoch: attempt.epoch };
    const budgetLease =
      this.terms.budgetUsd === undefined
        ? undefined
        : new BudgetLease(checkout.deps.temporal, checkout.run.id, holder, earlierUsd, session);
    this.#account = { state, earlierUsd, budgetLease };
    budget.shared = budgetLease;

    const resolvedPlan = await this.#commissionIn(session);
    await restorer.restore(orchestrator);
    const piecework = await (await orchestrator()).piecework(resolvedPlan);
    for (const caution of piecework.workspace.cautions) preflight.warn(caution);
    const hatch = (this.#hatch = new Hatch(piecework.workspace.project, footing, this.#refusal, () =>
      this.#stop.abort(),
    ));
    if (run) restartIfCutOff(state.task(this.#address), rollout);

    return async () => {
      const { root, end } = beginRootAssignment(session, preflight.locations.project);
      root.isRunningPlan = true;
      let unfollow: (() => void) | undefined;
      try {
        const seat = await piecework.seat(resolvedPlan.tasks[0] ?? this.#order, hatch);
        await obey(id, checkout.orders, session, checkpoints);
        unfollow = checkout.orders.follow(() => void obey(id, checkout.orders, session, checkpoints));
        checkpoints.watch({ rollout, stopped, checkoutOf: piecework.checkoutOf, command: run && this.#address });
        const { isBaseUnfit, redBase } = checkout.merges;
        const ending = isBaseUnfit
          ? { status: 'failed' as const, error: redBase }
          : await seat.run(() => this.#situation());
        rollout.appendNoWait({ type: 'task.ended', task: this.#address, ...ending });
        await seat.end(ending);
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

  /** A model that this machine cannot use fails the attempt here, and so leaves the task to another. */
  async #commissionIn({ preflight }: Session): Promise<ResolvedPlan> {
    const { commission: resolvedPlan, ownModel } = this.checkout.charter;
    const modelsOf = ({ model, subplan }: TaskSpec): (string | undefined)[] => [
      model,
      ...(subplan?.tasks.flatMap(modelsOf) ?? []),
    ];
    const names = new Set(modelsOf(this.#order));
    for (const name of names) if (name && name !== ownModel) await preflight.model(name);
    const own = names.has(ownModel) ? (await preflight.model()).name : ownModel;
    const listed = resolvedPlan.listed.filter(({ id }) => id === this.#order.id);
    return this.checkout.localised({ ...resolvedPlan, listed, tasks: [this.#order] }, own);
  }

  async #conclude({ status, error }: Result, checkpoints: Checkpoints): Promise<TaskResult> {
    if (!this.#account) throw new MycoError('Internal', 'The session ended before it was prepared.');
    const { state, earlierUsd } = this.#account;
    const handover = this.#hatch?.handover;
    const checkpoint = await checkpoints.finish(state, handover);
    const bill = { epoch: this.attempt.epoch, usd: chargedIn(state) - earlierUsd };
    const { ending } = state.task(this.#address);
    if (handover) return { status: 'submitted', checkpoint, lastOrder: checkpoints.lastOrder, bill };
    if (ending) return { status: ending.status === 'failed' ? 'failed' : 'cancelled', bill };
    if (status === 'cancelled' || !error) return { status: 'stopped', bill };
    // A provider that is down, or a key that is wrong, may be so on this machine alone.
    if (error.code !== 'BudgetExhausted' && error.code !== 'CreditExhausted') throw MycoError.fromJSON(error);
    return { status: 'paused', pause: { code: error.code, message: error.message }, bill };
  }

  #situation(): UpstreamContext {
    const { charter, merges, orders } = this.checkout;
    const { tasks } = charter.commission;
    const reports = tasks
      .filter(({ id }) => this.#order.after.includes(id))
      .map(({ id, title }) => ({ id, title, summary: merges.summaries.get(childOf(ROOT, id)) ?? '' }));
    const dependents = dependentsOf(tasks);
    const corrections = orders.all.flatMap(({ task, instruction }) =>
      instruction.type === 'steer' && task && tasksBehind(task, dependents).includes(this.#order)
        ? [{ agent: instruction.agent, text: instruction.text }]
        : [],
    );
    return { reports, corrections, redBase: merges.redBase };
  }

  /** It must not undo a result, so its failure is passed over. */
  async #tidy(folder: string): Promise<void> {
    const { project, run } = this.checkout;
    const branch = `refs/heads/myco/${run.id}/tasks/${this.#order.id}`;
    const folders = [this.checkout.workFolderOf(folder), folder];
    const hasFiles = [...(this.#account?.state.tasks.values() ?? [])].some(({ ending }) => ending?.folder);
    const chores: Promise<unknown>[] = [
      ...(hasFiles ? [this.checkout.keep()] : folders.map((path) => project.api.remove({ path }))),
      project.attempt(['update-ref', '--stdin'], { stdin: `delete ${branch}\ndelete ${branch}+backup\n` }),
    ];
    await Promise.all(chores.map((chore) => chore.catch(fallBackTo(undefined))));
  }
}

/** Unlike on one machine, whether a command had begun is not always on record. So it always starts again, and from clean files. */
function restartIfCutOff({ address: task, started, submission, command }: TaskFacts, rollout: Rollout): void {
  if (!started || submission?.commit) return;
  if (!command) rollout.appendNoWait({ type: 'task.saved', task, commit: started.base, submitted: false });
  rollout.appendNoWait({ type: 'task.phase', task, phase: 'setup', attempt: 1 });
}

function chargedIn({ agents }: SessionState): number {
  return agents.get(ROOT)?.chargedUsd ?? 0;
}
