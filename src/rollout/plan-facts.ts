/* Folds the rollout's plan and task records into the current state of each plan and task. */
import { childOf, type Address } from '../core/address.ts';
import { newCheckFacts, newReportFacts, noteRejection, noteReport } from './evidence-facts.ts';
import type { CheckFacts, ReportFacts } from './evidence-facts.ts';
import { known, update } from './facts-helpers.ts';
import type { Conflict, PlanEntry, TaskSpec, TaskStatus } from './plan-records.ts';
import type { EntryOf, RecordOf } from './records.ts';

export interface PlanFacts {
  started: RecordOf<'plan.started'>;
  checked?: RecordOf<'plan.checked'>;
  /** The commit that the integration branch is at, or is about to move to. */
  tip: string | null;
  /** Set if no gate has run on the tip, because it was rebased or a crash cut its batch short. */
  unproven?: boolean;
  /** The last tip that passed all the gates in a fresh checkout. */
  freshTip?: string;
  /** The tasks' commits, leaving out later merges of the user's commits: `base` is what they are built on, and `tip` is the last. */
  work: { base: string | null; tip: string | null };
  /** The user's latest commit that the tip contains. */
  userCommit: string | null;
  /** The tip before each rebase or take-back, which are the moves that are not fast-forwards. */
  formerTips: string[];
  hasTakenBack?: boolean;
  /** Whether the branch has commits made by fleet workers, which lack the user's hooks and signing keys. */
  hasForeignCommits?: boolean;
  /** The tasks that have been added or edited while the plan ran, by id. `started` lists them too. */
  changed: Map<string, TaskSpec>;
  /** The ids of the tasks that myco has added, to fix what the checks of the whole or the readers of a pull request found. */
  fixTasks: string[];
  checks: CheckFacts;
  /** What `accept` printed when it last failed. */
  acceptOutput?: string;
  ending?: RecordOf<'plan.ended'>;
}

/** The recorded state of a task, which is enough to resume the task. */
export interface TaskFacts {
  address: Address;
  id: string;
  title: string;
  after: string[];
  /** Whether this session set out to run the task. */
  open: boolean;
  gated: boolean;
  status: TaskStatus;
  /** The `task.started` record, updated with the task's current host and folder. */
  started?: RecordOf<'task.started'>;
  /** The commit that the task first started from, even if it has been taken back since. */
  firstBase?: string;
  /** Set while the task runs. */
  phase?: EntryOf<'task.phase'>['phase'];
  attempts: number;
  /**
   * `retries` has each time that the task was started again. `earlierAttempts` is the attempts that it used before the last of those.
   */
  retries: RecordOf<'task.retried'>[];
  earlierAttempts: number;
  /** What the worker has asked the user. Cleared when it goes on. */
  question?: string;

  hasPrompt: boolean;
  reports: ReportFacts;
  checks: CheckFacts;
  /** How often a reviewer has sent the work back. */
  objections: number;
  /** How long the slowest of the task's gates has taken. */
  gateSeconds: number;
  /** Why the task's work was sent back. Cleared once the worker has been told. */
  rejection?: RecordOf<'task.returned'>;
  /** The record of a `run` task's command, once the command has ended. */
  commandResult?: RecordOf<'check'>;

  /** The work that is at the gate or in the merge queue. `commit` is set once the task's branch holds the work. */
  submission?: { summary: string; commit?: string };
  /** The last commit that was saved to the task's branch. */
  savedCommit?: string;
  /** The commit of the integration branch that the work last conflicted with. */
  clashedWith?: string;
  pendingMerge?: Conflict;
  /** The work as it was submitted before its last conflict. */
  beforeConflict?: string;
  /** The task commit, once the task has merged or its work is held. */
  mergedAs?: string;
  /** Whether the task's work was held, and so reaches the integration branch only with the task that fixes it. */
  wasHeld?: boolean;
  /** Whether the task has been postponed. A task is postponed at most once, so that a run cannot loop for ever. */
  wasPostponed?: boolean;
  /** The commit with the work of a task that was taken back, merged or not. Cleared once the task has submitted again or been rejected. */
  takenBackFrom?: string;
  ending?: RecordOf<'task.ended'>;
}

/** The part of a session's state that is about its plans. */
export class PlanRecords {
  readonly resolvedPlans = new Map<Address, RecordOf<'plan.commissioned'>>();
  readonly plans = new Map<Address, PlanFacts>();
  readonly tasks = new Map<Address, TaskFacts>();
  /** The task commits of merged and held tasks. */
  readonly taskCommits = new Set<string>();
  /** The gates that failed while other gates were running, and then passed alone. */
  readonly flakyGates = new Set<string>();

  task(address: Address): TaskFacts {
    return known(this.tasks, address);
  }

  /** The tasks that a plan runs now: those that it began with, as the user has edited them, and any that were added. */
  specsOf(owner: Address, original: TaskSpec[]): TaskSpec[] {
    if (!this.plans.has(owner)) return original;
    return [...this.writtenSpecsOf(owner, original).values()].flatMap((spec) => {
      const task = this.task(childOf(owner, spec.id));
      const needs = needsOf(task).filter((id) => this.tasks.get(childOf(owner, id))?.open);
      if (!task.open) return [];
      return needs.length > 0 ? { ...spec, after: [...new Set([...spec.after, ...needs])] } : spec;
    });
  }

  /** Every task that a plan has had, by id, as it was last written: removed ones too, and with no edges that workers have added. */
  writtenSpecsOf(owner: Address, original: TaskSpec[]): Map<string, TaskSpec> {
    return new Map([...original.map((spec) => [spec.id, spec] as const), ...(this.plans.get(owner)?.changed ?? [])]);
  }

  protected applyToPlans(record: RecordOf<PlanEntry['type']>): void {
    switch (record.type) {
      case 'plan.commissioned':
        this.resolvedPlans.set(record.plan, record);
        break;
      case 'plan.started':
        this.plans.set(record.plan, newPlan(record));
        for (const listing of record.tasks) this.tasks.set(listing.task, newTask(listing, record));
        break;
      case 'plan.checked':
        known(this.plans, record.plan).checked = record;
        break;
      case 'plan.advanced':
        advance(known(this.plans, record.plan), record);
        if (record.renamed) this.#rename(record.renamed);
        for (const task of record.takenBack ?? []) takeBack(this.task(task));
        if (record.task === undefined) break;
        this.task(record.task).mergedAs = record.commit;
        this.taskCommits.add(record.commit);
        break;
      case 'plan.extended':
        this.#put(known(this.plans, record.plan), record);
        known(this.plans, record.plan).fixTasks.push(record.spec.id);
        break;
      case 'plan.changed':
        for (const each of record.put) this.#put(known(this.plans, record.plan), each);
        for (const id of record.removed) this.#remove(known(this.plans, record.plan), childOf(record.plan, id));
        break;
      case 'plan.reopened':
        this.plans.set(record.plan, reopened(known(this.plans, record.plan), record));
        break;
      case 'plan.evidence':
        noteEvidenceOfWhole(known(this.plans, record.plan), record);
        break;
      case 'plan.ended':
        known(this.plans, record.plan).ending = record;
        break;

      case 'task.started':
        this.task(record.task).started = record;
        this.task(record.task).firstBase ??= record.base;
        break;
      case 'task.moved':
        move(this.task(record.task), record);
        break;
      case 'task.phase':
        enter(this.task(record.task), record);
        break;
      case 'task.reported':
        noteReport(this.task(record.task).reports, record);
        break;
      case 'task.asked':
        this.task(record.task).question = record.question;
        break;
      case 'task.retried':
        retry(this.task(record.task), record);
        break;
      case 'task.evidence':
        for (const each of record.evidence) this.task(record.task).checks.evidence.set(each.check, each);
        break;
      case 'task.saved':
        save(this.task(record.task), record);
        break;
      case 'task.held':
        update(this.task(record.task), { mergedAs: record.commit, savedCommit: record.commit, wasHeld: true });
        this.taskCommits.add(record.commit);
        break;
      case 'task.returned':
        sendBack(this.task(record.task), record);
        break;
      case 'task.ended':
        update(this.task(record.task), { status: record.status, ending: record, phase: undefined });
        break;
      case 'check':
        if (record.task) noteCommand(this.task(record.task), record);
        if (record.isRerun && record.passed) this.flakyGates.add(record.command);
        break;
    }
  }

  /**
   * Notes a new reviewer below `owner`. While `owner` is running a plan, the reviewer is of that plan's merged whole, not of a task.
   */
  protected noteReviewer(owner: Address, reviewer: Address): void {
    const [plan, task] = [this.plans.get(owner), this.tasks.get(owner)];
    if (plan && plan.started.file !== null && !plan.ending) plan.checks.reviewer = reviewer;
    else if (task) task.checks.reviewer = reviewer;
  }

  #put(plan: PlanFacts, { spec, listing }: Pick<EntryOf<'plan.extended'>, 'spec' | 'listing'>): void {
    const { task: address, title, after, gated = false } = listing;
    plan.changed.set(spec.id, spec);
    plan.started = { ...plan.started, tasks: [...plan.started.tasks.filter(({ task }) => task !== address), listing] };
    const task = this.tasks.get(address);
    if (task) update(task, { title, after, gated, open: true });
    else this.tasks.set(address, newTask(listing, plan.started));
  }

  #remove(plan: PlanFacts, address: Address): void {
    const tasks = plan.started.tasks.map((each) =>
      each.task === address ? { ...each, state: 'excluded' as const } : each,
    );
    plan.started = { ...plan.started, tasks };
    this.task(address).open = false;
  }

  #rename(renamed: Record<string, string>): void {
    for (const task of this.tasks.values()) {
      const commit = task.mergedAs && renamed[task.mergedAs];
      if (!commit) continue;
      update(task, { mergedAs: commit, ending: task.ending && { ...task.ending, commit } });
      this.taskCommits.add(commit);
    }
  }
}

/** Whether a plan's integration branch has work that is nowhere else. False for a child in a worktree, whose own branch has the work. */
export function holdsUnlandedWork({ started, tip, ending }: PlanFacts): boolean {
  return started.file !== null && tip !== started.base && !ending?.landed;
}

/** The commit of a pull request's base or branch that the task is there to merge in, if it is such a task. */
export function baseMergedBy(plan: PlanFacts | undefined, id: string): string | undefined {
  const { feedback } = plan?.changed.get(id) ?? {};
  return feedback?.kind === 'base' ? feedback.id : undefined;
}

/** Notes that a task's worker has been given its prompt, and told of any rejection. */
export function noteAssignment(task: TaskFacts): void {
  update(task, { hasPrompt: true, rejection: undefined });
}

function newPlan(started: RecordOf<'plan.started'>): PlanFacts {
  const { base } = started;
  return {
    started,
    tip: base,
    work: { base, tip: base },
    userCommit: base,
    formerTips: [],
    changed: new Map(),
    fixTasks: [],
    checks: newCheckFacts(),
  };
}

function advance(plan: PlanFacts, record: RecordOf<'plan.advanced'>): void {
  const { commit, unproven, fresh, merges, rebasedOnto, takenBack } = record;
  if (plan.tip && (rebasedOnto || takenBack)) plan.formerTips.push(plan.tip);
  if (!merges && commit !== plan.tip) plan.work = { base: rebasedOnto ?? plan.work.base, tip: commit };
  update(plan, { tip: commit, unproven, userCommit: merges ?? rebasedOnto ?? plan.userCommit });
  if (record.origin || rebasedOnto) plan.hasForeignCommits = !rebasedOnto;
  if (record.task !== undefined || takenBack) plan.checks = newCheckFacts();
  if (fresh) plan.freshTip = commit;
  plan.hasTakenBack ||= takenBack !== undefined;
}

function noteEvidenceOfWhole(plan: PlanFacts, { evidence, output }: RecordOf<'plan.evidence'>): void {
  plan.checks.evidence.set(evidence.check, evidence);
  if (evidence.check === 'accept') plan.acceptOutput = output;
}

/** Reopens a task, to start again in a new worktree. Work that was already submitted is resubmitted with the same summary. */
function takeBack(task: TaskFacts): void {
  const { mergedAs, submission, savedCommit, ending } = task;
  const takenBackFrom = mergedAs ?? (submission && savedCommit);
  update(task, {
    status: 'pending',
    takenBackFrom,
    submission: takenBackFrom ? { summary: ending?.summary ?? submission?.summary ?? '' } : undefined,
    wasPostponed: task.wasPostponed || ending?.postponed,
    started: undefined,
    savedCommit: undefined,
    mergedAs: undefined,
    wasHeld: undefined,
    beforeConflict: takenBackFrom,
    checks: newCheckFacts(),
    ending: undefined,
  });
}

/** Whether a task has ended in a way that `myco retry` can open again. */
export function mayBeRetried({ status }: Pick<TaskFacts, 'status'>): boolean {
  return status === 'failed' || status === 'cancelled';
}

/** The ids of the tasks that a task's workers have said must merge first. */
export function needsOf({ retries }: Pick<TaskFacts, 'retries'>): string[] {
  return retries.flatMap(({ needs = [] }) => needs);
}

/** Whether every retry of a task, if it has had any, went on from the work so far. */
export function hasKeptItsWork({ retries }: Pick<TaskFacts, 'retries'>): boolean {
  return retries.every(({ keepsWork }) => keepsWork);
}

/** Whether a task with a nested plan now goes to a worker, which finishes what the nested plan left, in place of running it again. */
export function isLeftToWorker({ hasPrompt, rejection, retries }: Readonly<TaskFacts>): boolean {
  return hasPrompt || rejection !== undefined || retries.some(({ account }) => account);
}

function reopened(plan: PlanFacts, { base, onto = null }: RecordOf<'plan.reopened'>): PlanFacts {
  const { started, changed, fixTasks } = plan;
  if (base) return { ...newPlan({ ...started, base, onto }), changed, fixTasks };
  return { ...plan, ending: undefined, checked: plan.checked?.stops ? undefined : plan.checked };
}

/** Forgets all of a task's progress. A task that only waits for others keeps its count of attempts. */
function retry(task: TaskFacts, record: RecordOf<'task.retried'>): void {
  const {
    address,
    id,
    title,
    after,
    open,
    gated,
    attempts,
    earlierAttempts,
    retries,
    hasPrompt,
    reports,
    gateSeconds,
  } = task;
  const kept: TaskFacts = {
    address,
    id,
    title,
    open,
    gated,
    gateSeconds,
    status: 'pending',
    after: [...new Set([...after, ...(record.needs ?? [])])],
    retries: [...retries, record],
    ...(record.cause === 'needs'
      ? { attempts, earlierAttempts }
      : { attempts: 0, earlierAttempts: earlierAttempts + attempts }),
    ...(record.keepsTranscript ? { hasPrompt, reports } : { hasPrompt: false, reports: newReportFacts() }),
    checks: newCheckFacts(),
    objections: 0,
  };
  // The task's driver holds this object, so it is emptied and not replaced.
  for (const key of Object.keys(task)) Reflect.deleteProperty(task, key);
  update(task, kept);
}

function newTask(listing: EntryOf<'plan.started'>['tasks'][number], { options }: EntryOf<'plan.started'>): TaskFacts {
  const { task: address, id, title, after, state, gated = Boolean(options.verify) } = listing;
  const status = state === 'done' ? 'done' : 'pending';
  const open = state === 'open';
  const progress = {
    attempts: 0,
    hasPrompt: false,
    reports: newReportFacts(),
    checks: newCheckFacts(),
    objections: 0,
    gateSeconds: 0,
    retries: [],
    earlierAttempts: 0,
  };
  return { address, id, title, after, status, open, gated, ...progress };
}

function noteCommand(task: TaskFacts, record: RecordOf<'check'>): void {
  if (record.kind === 'run') task.commandResult = record;
  if (record.kind === 'gate' && record.stage === 'task') task.gateSeconds = Math.max(task.gateSeconds, record.seconds);
}

function move(task: TaskFacts, { folder, host }: RecordOf<'task.moved'>): void {
  update(task, { started: task.started && { ...task.started, folder, host }, pendingMerge: undefined });
}

function enter(task: TaskFacts, { phase, attempt, summary }: RecordOf<'task.phase'>): void {
  if (phase === 'gate' && task.phase === 'work') {
    task.checks = newCheckFacts();
    task.reports.open = [];
  }
  update(task, { phase, attempts: attempt });
  if (phase === 'work') update(task, { submission: undefined, question: undefined });
  if (summary !== undefined) task.submission = { ...task.submission, summary };
}

function save(task: TaskFacts, { commit, submitted }: RecordOf<'task.saved'>): void {
  task.savedCommit = commit;
  if (submitted && task.submission)
    update(task, { submission: { ...task.submission, commit }, pendingMerge: undefined, takenBackFrom: undefined });
}

function sendBack(task: TaskFacts, rejection: RecordOf<'task.returned'>): void {
  const { attempt: attempts, clashedWith = task.clashedWith, pendingMerge = task.pendingMerge } = rejection;
  noteRejection(task.reports, rejection);
  if (rejection.error.code === 'ReviewFailed') task.objections++;
  if (rejection.clashedWith) task.beforeConflict = task.submission?.commit;
  update(task, { rejection, attempts, clashedWith, pendingMerge, submission: undefined, takenBackFrom: undefined });
}
