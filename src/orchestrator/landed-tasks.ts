import { posix } from 'node:path';
import type { Locations } from '../config/locations.ts';
import { childOf, isValidName, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { someOf } from '../core/prose.ts';
import type { PlanWarning, Task } from '../plan/plan.ts';
import { ReadOnlyGit } from '../workspace/read-only-git.ts';
import { labelOf } from '../rollout/ends.ts';
import type { Commission } from '../rollout/plan-records.ts';
import { replay } from '../rollout/replay.ts';
import { sessionRef } from '../rollout/session-folder.ts';
import type { PlanFile } from './plan-file.ts';
import { taskCommits, type TaskCommit } from './task-commits.ts';
import { taskKey } from './task-key.ts';

const MOST_NAMED = 10;

/** Where to look for what has landed. */
export interface Checkout {
  locations: Locations;
  env: NodeJS.ProcessEnv;
}

/** A task of a commission, or of a plan that it includes. */
export interface KeyedTask {
  address: Address;
  id: string;
  key: string;
  /** As the plan has it, with the tasks that are not being run. */
  after: string[];
  isPlan: boolean;
  commission: Commission;
}

/** Which tasks git's history shows to have landed. */
class LandedTasks {
  readonly #byKey = new Map<string | undefined, TaskCommit[]>();
  readonly #byRun = new Map<string, TaskCommit[]>();

  constructor(commits: TaskCommit[]) {
    for (const commit of commits) {
      append(this.#byKey, commit.key, commit);
      append(this.#byRun, runOf(commit), commit);
    }
  }

  /**
   * `ids` are all those of the task's plan. A closing task such as "Update the changelog" is new work if the plan has been
   * rewritten around it, so that none of the tasks that landed with it is left.
   */
  commitOf(key: string, after: string[], ids: ReadonlySet<string>): TaskCommit | undefined {
    return this.#byKey.get(key)?.find((commit) => {
      const run = this.#byRun.get(runOf(commit)) ?? [];
      return (
        after.length === 0 ||
        run.length === 1 ||
        run.some((other) => other !== commit && ids.has(posix.basename(other.task)))
      );
    });
  }
}

/** The plan with its open tasks that have landed before read as done, and a warning that names them. */
export async function withoutLanded(file: PlanFile, checkout: Checkout): Promise<PlanFile> {
  const idsOf = ({ plan, included }: PlanFile): string[] => [
    ...plan.tasks.flatMap(({ id, done }) => (done ? [] : id)),
    ...[...included.values()].flatMap(idsOf),
  ];
  return skipping(file, new LandedTasks(await keyedCommits(idsOf(file), checkout)), checkout.locations.project);
}

function skipping(file: PlanFile, history: LandedTasks, project: string): PlanFile {
  const { path, plan } = file;
  const included = new Map([...file.included].map(([id, inner]) => [id, skipping(inner, history, project)]));
  const ids = new Set(plan.tasks.map(({ id }) => id));
  const commits = new Map<Task, TaskCommit>();
  for (const task of plan.tasks) {
    const hasInnerWork = included.get(task.id)?.plan.tasks.some(({ done, aside }) => !done && !aside);
    if (task.done || hasInnerWork) continue;
    const commit = history.commitOf(taskKey(project, { path, context: plan.context }, task), task.after, ids);
    if (commit) commits.set(task, commit);
  }
  const tasks = plan.tasks.map((task) => (commits.has(task) ? { ...task, done: true } : task));
  const warnings = [...plan.warnings, ...skipWarnings(commits)];
  const landed = new Map([...commits].map(([{ id }, { commit }]) => [id, commit]));
  return { path, plan: { ...plan, tasks, warnings }, included, landed };
}

function skipWarnings(commits: Map<Task, TaskCommit>): PlanWarning[] {
  const [first] = commits.keys();
  if (!first) return [];
  const names = [...commits].map(([{ id }, { commit }]) => `${id} (${commit.slice(0, 7)})`);
  const message = `already landed, and so skipped: ${someOf(names, MOST_NAMED)}. --again repeats what has landed.`;
  return [{ line: first.line, message }];
}

/** Refuses to go on with a plan if another run has landed any of its tasks since it was read. */
export async function refuseIfOvertaken(
  session: string,
  owner: Address,
  commission: Commission,
  checkout: Checkout,
): Promise<void> {
  if (commission.again || !commission.merge) return;
  const { home, project } = checkout.locations;
  // An included plan may have landed before and have new tasks now, so only its tasks count.
  const tasks = keyedTasks(owner, commission, project).filter(({ isPlan }) => !isPlan);
  const addresses = new Set(tasks.map(({ address }) => address));
  const commits = await keyedCommits(
    tasks.map(({ id }) => id),
    checkout,
  );
  const history = new LandedTasks(commits);
  const isOwn = (commit: TaskCommit): boolean => commit.session === session && addresses.has(`/${commit.task}`);
  // To land both a fork and its original may be the point of the fork.
  const isOfFork = (commit: TaskCommit): boolean =>
    isValidName(commit.session) && labelOf(sessionRef(home, commit.session).folder)?.forkOf?.session === session;
  const plans = new Set(tasks.map((task) => task.commission));
  const ids = new Map([...plans].map((plan) => [plan, new Set(plan.listed.map(({ id }) => id))]));
  const overtaken = tasks.flatMap(({ id, key, after, commission: plan }) => {
    const commit = history.commitOf(key, after, ids.get(plan) ?? new Set());
    return commit && !isOwn(commit) && !isOfFork(commit) ? [{ id, rival: commit.session }] : [];
  });
  if (!overtaken[0]) return;
  const names = overtaken.map(({ id }) => id);
  throw new MycoError(
    'UsageInvalid',
    `Session ${overtaken[0].rival} has landed ${someOf(names, MOST_NAMED)} of ${commission.name}. Going on would do them twice.`,
    { hint: 'Run the plan again for what is still open. `myco orchestrate --again` repeats what has landed too.' },
  );
}

export function keyedTasks(owner: Address, commission: Commission, project: string): KeyedTask[] {
  const edges = new Map(commission.listed.map(({ id, after }) => [id, after]));
  return commission.tasks.flatMap((task) => {
    const { id, key = taskKey(project, commission, task), subplan } = task;
    const address = childOf(owner, id);
    return [
      { address, id, key, after: edges.get(id) ?? [], isPlan: subplan !== undefined, commission },
      ...(subplan ? keyedTasks(address, subplan, project) : []),
    ];
  });
}

/** A commit that has no key gets it from its session's rollout, if its task has one of these ids. */
async function keyedCommits(ids: string[], { locations, env }: Checkout): Promise<TaskCommit[]> {
  if (!locations.inGit || ids.length === 0) return [];
  const commits = await taskCommits(new ReadOnlyGit(locations.project, env));
  const wanted = new Set(ids);
  const keyless = commits.filter(({ key, task }) => !key && wanted.has(posix.basename(task)));
  const keys = new Map<string, Map<Address, string>>();
  for (const session of new Set(keyless.map((commit) => commit.session)))
    keys.set(session, await recordedKeys(locations.home, session));
  return commits.map((commit) => ({ ...commit, key: commit.key ?? keys.get(commit.session)?.get(`/${commit.task}`) }));
}

async function recordedKeys(home: string, session: string): Promise<Map<Address, string>> {
  const keys = new Map<Address, string>();
  const { folder } = sessionRef(home, session);
  // Anyone can write a trailer, and it must not lead out of the folder of sessions.
  const label = isValidName(session) ? labelOf(folder) : undefined;
  if (!label) return keys;
  try {
    for await (const [record] of replay(folder)) {
      if (record.type !== 'plan.commissioned') continue;
      for (const { address, key } of keyedTasks(record.plan, record.commission, label.project)) keys.set(address, key);
      // A session that runs a plan has only that one.
      if (label.plan) break;
    }
  } catch (error) {
    if (!(error instanceof MycoError && error.code === 'RolloutUnreadable')) throw error;
  }
  return keys;
}

/** The same for the commits of one plan in one session. */
function runOf({ session, task }: TaskCommit): string {
  return `${session} ${posix.dirname(task)}`;
}

function append<Key>(lists: Map<Key, TaskCommit[]>, key: Key, commit: TaskCommit): void {
  const list = lists.get(key) ?? [];
  list.push(commit);
  lists.set(key, list);
}
