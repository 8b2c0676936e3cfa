import type { Address } from '../core/address.ts';
import { known, update } from './facts.ts';
import type { Conflict, PlanEntry, TaskStatus } from './plan-records.ts';
import type { EntryOf, RecordOf } from './records.ts';

export interface PlanFacts {
  started: RecordOf<'plan.started'>;
  checked?: RecordOf<'plan.checked'>;
  /** Where the integration branch is, or is about to be. */
  tip: string | null;
  /** Set if the tip is in the middle of a batch, whose end a crash has cut off. */
  unproven?: boolean;
  /** The last tip that passed all the gates in a fresh checkout. */
  freshTip?: string;
  /** The tasks' work without the user's later commits: the commit that it is built on, and its last. */
  work: { base: string | null; tip: string | null };
  /** The last commit of the user's that the tip holds. */
  userCommit: string | null;
  /** Where the branch was before each move that was not forwards. */
  formerTips: string[];
  hasTakenBack?: boolean;
  /** Whether it has commits that were made on other machines, with none of the user's hooks or keys. */
  hasForeignCommits?: boolean;
  ending?: RecordOf<'plan.ended'>;
}

/** All that it takes to pick a task up from where it was. */
export interface TaskFacts {
  address: Address;
  id: string;
  title: string;
  after: string[];
  /** Whether this session set out to run it. */
  open: boolean;
  gated: boolean;
  status: TaskStatus;
  /** With the host and the folder that it has now. */
  started?: RecordOf<'task.started'>;
  /** Set while it runs. */
  phase?: EntryOf<'task.phase'>['phase'];
  attempts: number;

  hasPrompt: boolean;
  /** Whether its worker, in this attempt, has had to be asked a second time to do anything. */
  wasAskedAgain: boolean;
  /** Why its work has come back, until its worker has been told. */
  rejection?: RecordOf<'task.returned'>;
  /** Of a `run` task. */
  command?: RecordOf<'check'>;

  /** The work that is in the gate or the merge queue. It has a commit once its branch holds it. */
  submission?: { summary: string; commit?: string };
  /** The last commit that its branch was given. */
  saved?: string;
  clashedWith?: string;
  pendingMerge?: Conflict;
  /** The commit that marks it on the integration branch. */
  mergedAs?: string;
  /** Whether that commit was red, and so gets there only with the work that mends it. */
  wasHeld?: boolean;
  /** A task is postponed only once, so that a run ends. */
  wasPostponed?: boolean;
  /** The commit that holds the work which was taken back, until its new worktree has that work. */
  takenBackFrom?: string;
  ending?: RecordOf<'task.ended'>;
}

/** The part of a session's state that is about its plans. */
export class PlanRecords {
  readonly resolvedPlans = new Map<Address, RecordOf<'plan.commissioned'>>();
  readonly plans = new Map<Address, PlanFacts>();
  readonly tasks = new Map<Address, TaskFacts>();
  /** The commits that mark merged tasks. */
  readonly taskCommits = new Set<string>();
  /** The gates that have failed beside others, and then passed alone. */
  readonly flakyGates = new Set<string>();

  task(address: Address): TaskFacts {
    return known(this.tasks, address);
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
      case 'plan.ended':
        known(this.plans, record.plan).ending = record;
        break;

      case 'task.started':
        this.task(record.task).started = record;
        break;
      case 'task.moved':
        move(this.task(record.task), record);
        break;
      case 'task.phase':
        enter(this.task(record.task), record);
        break;
      case 'task.saved':
        save(this.task(record.task), record);
        break;
      case 'task.held':
        update(this.task(record.task), { mergedAs: record.commit, saved: record.commit, wasHeld: true });
        this.taskCommits.add(record.commit);
        break;
      case 'task.returned':
        sendBack(this.task(record.task), record);
        break;
      case 'task.ended':
        update(this.task(record.task), { status: record.status, ending: record, phase: undefined });
        break;
      case 'check':
        if (record.kind === 'run' && record.task) this.task(record.task).command = record;
        if (record.isRerun && record.passed) this.flakyGates.add(record.command);
        break;
    }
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

/** Whether its integration branch has work that is nowhere else. A child in a worktree has its own branch for that. */
export function holdsUnlandedWork({ started, tip, ending }: PlanFacts): boolean {
  return started.file !== null && tip !== started.base && !ending?.landed;
}

/** myco assigns a worker for three reasons: to brief it, to send its work back, and to ask again. */
export function noteAssignment(task: TaskFacts): void {
  update(task, { wasAskedAgain: task.hasPrompt && !task.rejection, hasPrompt: true, rejection: undefined });
}

function newPlan(started: RecordOf<'plan.started'>): PlanFacts {
  const { base } = started;
  return { started, tip: base, work: { base, tip: base }, userCommit: base, formerTips: [] };
}

function advance(plan: PlanFacts, record: RecordOf<'plan.advanced'>): void {
  const { commit, unproven, fresh, merges, rebasedOnto, takenBack } = record;
  if (plan.tip && (rebasedOnto || takenBack)) plan.formerTips.push(plan.tip);
  if (!merges && commit !== plan.tip) plan.work = { base: rebasedOnto ?? plan.work.base, tip: commit };
  update(plan, { tip: commit, unproven, userCommit: merges ?? rebasedOnto ?? plan.userCommit });
  if (record.origin || rebasedOnto) plan.hasForeignCommits = !rebasedOnto;
  if (fresh) plan.freshTip = commit;
  plan.hasTakenBack ||= takenBack !== undefined;
}

/** It starts again in a new worktree. If it has handed in work, it hands in the same again, with the same words. */
function takeBack(task: TaskFacts): void {
  const { mergedAs, submission, saved, ending } = task;
  const takenBackFrom = mergedAs ?? (submission && saved);
  update(task, {
    status: 'pending',
    takenBackFrom,
    submission: takenBackFrom ? { summary: ending?.summary ?? submission?.summary ?? '' } : undefined,
    wasPostponed: task.wasPostponed || ending?.postponed,
    started: undefined,
    saved: undefined,
    mergedAs: undefined,
    wasHeld: undefined,
    ending: undefined,
  });
}

function newTask(listing: EntryOf<'plan.started'>['tasks'][number], { options }: EntryOf<'plan.started'>): TaskFacts {
  const { task: address, id, title, after, state, gated = Boolean(options.verify) } = listing;
  const status = state === 'done' ? 'done' : 'pending';
  return {
    address,
    id,
    title,
    after,
    status,
    open: state === 'open',
    gated,
    attempts: 0,
    hasPrompt: false,
    wasAskedAgain: false,
  };
}

function move(task: TaskFacts, { folder, host }: RecordOf<'task.moved'>): void {
  update(task, { started: task.started && { ...task.started, folder, host }, pendingMerge: undefined });
}

function enter(task: TaskFacts, { phase, attempt, summary }: RecordOf<'task.phase'>): void {
  update(task, { phase, attempts: attempt });
  if (phase === 'work') task.submission = undefined;
  if (summary !== undefined) update(task, { submission: { ...task.submission, summary }, wasAskedAgain: false });
}

function save(task: TaskFacts, { commit, submitted }: RecordOf<'task.saved'>): void {
  task.saved = commit;
  if (submitted && task.submission)
    update(task, { submission: { ...task.submission, commit }, pendingMerge: undefined, takenBackFrom: undefined });
}

function sendBack(task: TaskFacts, rejection: RecordOf<'task.returned'>): void {
  const { attempt, clashedWith = task.clashedWith, pendingMerge = task.pendingMerge } = rejection;
  update(task, {
    rejection: rejection,
    attempts: attempt,
    clashedWith,
    pendingMerge,
    submission: undefined,
    takenBackFrom: undefined,
  });
}
