import { posix } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import { childOf, isValidName, type Address } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { someOf } from '../../core/text.ts';
import type { PlanWarning, Task } from '../../plan/plan.ts';
import { gitWithoutHost } from '../../git/in-process-git.ts';
import { readHeader } from '../../rollout/header-and-ending.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import { replay } from '../../rollout/replay.ts';
import { sessionRef } from '../../rollout/session-folder.ts';
import type { PlanFile } from '../plan-file.ts';
import { readTaskCommits, type TaskCommit } from './task-commits.ts';
import { TaskHistory, VERDICTS, type Match } from './task-history.ts';
import { partsOf, taskKey } from './task-key.ts';
import { workIn, type OtherWork } from '../../task/other-work.ts';

const MOST_NAMED = 10;
const MOST_REPORTS = 20;
const WARNINGS: Record<Match['verdict'], (names: string, ids: string) => string> = {
  landed: (names) => `already landed, and so skipped: ${names}. --again repeats what has landed.`,
  doubtful: (names, ids) =>
    `skipped, but not ticked: ${names}. The same id and title have landed, but the plan has changed since. ` +
    `If it is new work, give it another title or run \`--again --only ${ids}\`. If it is done, tick or remove it.`,
  new: (names) =>
    `taken for new work, though the same id and title have landed: ${names}. ` +
    'Its command or the tasks around it have changed. If it is done, tick or remove it.',
};

/** Where to look for what has landed. */
export interface UserCheckout {
  locations: Locations;
  env: NodeJS.ProcessEnv;
}

/** A task of a resolved plan, or of a plan that it includes. */
export interface KeyedTask {
  address: Address;
  id: string;
  key: string;
  /** The task's dependencies in the plan file, including tasks that are not being run. */
  after: string[];
  isPlan: boolean;
  /** Whether the session looked for this task in git's history, which older versions of myco did not. */
  wasLookedUp: boolean;
  resolvedPlan: ResolvedPlan;
}

/** Marks as done each open task that git's history shows to have landed, and adds warnings that say so. */
export async function withoutLanded(file: PlanFile, checkout: UserCheckout): Promise<PlanFile> {
  const idsOf = ({ plan, included }: PlanFile): string[] => [
    ...plan.tasks.flatMap(({ id, done }) => (done ? [] : id)),
    ...[...included.values()].flatMap(idsOf),
  ];
  const commits = await readKeyedCommits(idsOf(file), checkout);
  const open = markLandedDone(file, new TaskHistory(commits), checkout.locations.project);
  return { ...open, reports: await readReports(open, commits, checkout) };
}

/** The reports of a plan's tasks that are done, from their commits. Those that an open task waits for come first, and then the latest. */
async function readReports(
  { path, plan }: PlanFile,
  commits: TaskCommit[],
  { locations, env }: UserCheckout,
): Promise<OtherWork[]> {
  const nameOf = (key = ''): string => partsOf(key).name;
  const byName = new Map(commits.toReversed().map(({ key, commit }) => [nameOf(key), commit]));
  const awaited = new Set(plan.tasks.flatMap(({ done, after }) => (done ? [] : after)));
  const done = plan.tasks.filter((task) => task.done).reverse();
  const wanted = done
    .sort((a, b) => Number(awaited.has(b.id)) - Number(awaited.has(a.id)))
    .flatMap((task) => byName.get(nameOf(taskKey(locations.project, { path, context: plan.context }, task))) ?? [])
    .slice(0, MOST_REPORTS);
  return wanted.length > 0
    ? workIn(gitWithoutHost(locations.project, env).withoutHooks(), ['--no-walk=unsorted', ...wanted, '--'])
    : [];
}

function markLandedDone(file: PlanFile, history: TaskHistory, project: string): PlanFile & { hasDoubts: boolean } {
  const { path, plan } = file;
  const included = new Map([...file.included].map(([id, inner]) => [id, markLandedDone(inner, history, project)]));
  const ids = new Set(plan.tasks.map(({ id }) => id));
  const matches = new Map<Task, Match>();
  for (const task of plan.tasks) {
    const inner = included.get(task.id);
    if (task.done || inner?.plan.tasks.some(({ done, optionalReason }) => !done && !optionalReason)) continue;
    const match = history.matchOf(taskKey(project, { path, context: plan.context }, task), task.after, ids);
    // A task whose included plan has doubtful tasks is doubtful too. If its box were ticked, later runs would never look at that plan.
    if (match)
      matches.set(task, inner?.hasDoubts && match.verdict === 'landed' ? { ...match, verdict: 'doubtful' } : match);
  }
  const withVerdict = (wanted: Match['verdict']): [Task, Match][] =>
    [...matches].filter(([, { verdict }]) => verdict === wanted);
  const tasks = plan.tasks.map((task) => (isSkipped(matches.get(task)) ? { ...task, done: true } : task));
  const warnings = [...plan.warnings, ...VERDICTS.map(withVerdict).flatMap(warningOf)];
  const landed = new Map(withVerdict('landed').map(([{ id }, { commit }]) => [id, commit.commit]));
  return {
    ...file,
    plan: { ...plan, tasks, warnings },
    included,
    landed,
    hasDoubts: withVerdict('doubtful').length > 0,
  };
}

function isSkipped(match: Match | undefined): boolean {
  return match !== undefined && match.verdict !== 'new';
}

/** One warning that names all the tasks in `matches`, which must have the same verdict. */
function warningOf(matches: [Task, Match][]): PlanWarning[] {
  if (!matches[0]) return [];
  const [{ line }, { verdict }] = matches[0];
  const names = matches.map(([{ id }, { commit }]) => `${id} (${commit.commit.slice(0, 7)})`);
  const ids = matches.length > MOST_NAMED ? 'IDS' : matches.map(([{ id }]) => id).join(',');
  return [{ line, message: WARNINGS[verdict](someOf(names, MOST_NAMED), ids) }];
}

/** Refuses to go on with a plan if another run has landed any of its tasks since it was read. */
export async function refuseIfOvertaken(...query: Parameters<typeof describeIfOvertaken>): Promise<void> {
  const message = await describeIfOvertaken(...query);
  if (!message) return;
  throw new MycoError('UsageInvalid', `${message} Going on would do them twice.`, {
    hint: 'Run the plan again for what is still open. `myco orchestrate --again` repeats what has landed too.',
  });
}

/** Says which tasks of a plan another run has landed since it was read, if there are any. */
export async function describeIfOvertaken(
  session: string,
  owner: Address,
  resolvedPlan: ResolvedPlan,
  checkout: UserCheckout,
): Promise<string | undefined> {
  if (resolvedPlan.again || !resolvedPlan.merge) return undefined;
  const { home, project } = checkout.locations;
  // Check the tasks inside an included plan, and not the task that includes it: the plan may have landed before and have new tasks now.
  const tasks = keyedTasks(owner, resolvedPlan, project).filter(({ isPlan }) => !isPlan);
  const taskIds = tasks.map(({ id }) => id);
  const commits = await readKeyedCommits(taskIds, checkout);
  const history = new TaskHistory(commits);
  const own = new Set(commits.flatMap((commit) => (commit.session === session ? `/${commit.task}` : [])));
  // Tasks landed by a fork of this session do not count, since the user may have forked in order to land both versions.
  const isOfFork = (commit: TaskCommit): boolean =>
    isValidName(commit.session) && readHeader(sessionRef(home, commit.session).folder)?.forkOf?.session === session;
  const plans = new Set(tasks.map((task) => task.resolvedPlan));
  const ids = new Map([...plans].map((plan) => [plan, new Set(plan.listed.map(({ id }) => id))]));
  const overtaken = tasks.flatMap(({ address, id, key, after, wasLookedUp, resolvedPlan: plan }) => {
    const match = own.has(address) ? undefined : history.matchOf(key, after, ids.get(plan) ?? new Set());
    const counts = wasLookedUp ? isSkipped(match) : match?.verdict === 'landed';
    return match && counts && !isOfFork(match.commit) ? [{ id, landedBy: match.commit.session }] : [];
  });
  if (!overtaken[0]) return undefined;
  const names = overtaken.map(({ id }) => id);
  return `Session ${overtaken[0].landedBy} has landed ${someOf(names, MOST_NAMED)} of ${resolvedPlan.name}.`;
}

export function keyedTasks(owner: Address, resolvedPlan: ResolvedPlan, project: string): KeyedTask[] {
  const edges = new Map(resolvedPlan.listed.map(({ id, after }) => [id, after]));
  return resolvedPlan.tasks.flatMap((task) => {
    const { id, key = taskKey(project, resolvedPlan, task), subplan } = task;
    const address = childOf(owner, id);
    const after = edges.get(id) ?? [];
    const wasLookedUp = task.key !== undefined;
    const keyed = { address, id, key, after, isPlan: subplan !== undefined, wasLookedUp, resolvedPlan };
    return [keyed, ...(subplan ? keyedTasks(address, subplan, project) : [])];
  });
}

/** The task commits last read, with their HEAD. A run reads them to resolve its plan, to claim tasks and to land, mostly at one HEAD. */
const lastRead = new WeakMap<Locations, { head: string; commits: TaskCommit[] }>();

/** The task commits in HEAD's history. A commit with no key trailer gets its key from its session's rollout, if its task is in `ids`. */
async function readKeyedCommits(ids: string[], { locations, env }: UserCheckout): Promise<TaskCommit[]> {
  if (!locations.inGit || ids.length === 0) return [];
  const git = gitWithoutHost(locations.project, env).withoutHooks();
  const head = await git.query(['rev-parse', '--verify', '--quiet', 'HEAD']);
  if (!head) return [];
  const last = lastRead.get(locations);
  const commits = last?.head === head ? last.commits : await readTaskCommits(git, head);
  lastRead.set(locations, { head, commits });
  const wanted = new Set(ids);
  const keyless = commits.filter(({ key, task }) => !key && wanted.has(posix.basename(task)));
  const keys = new Map<string, Map<Address, string>>();
  for (const session of new Set(keyless.map((commit) => commit.session)))
    keys.set(session, await readRecordedKeys(locations.home, session));
  return commits.map((commit) => ({ ...commit, key: commit.key ?? keys.get(commit.session)?.get(`/${commit.task}`) }));
}

async function readRecordedKeys(home: string, session: string): Promise<Map<Address, string>> {
  const keys = new Map<Address, string>();
  const { folder } = sessionRef(home, session);
  // The session id comes from a trailer, which anyone can write, so refuse an id such as `../x` that leads out of the sessions folder.
  const header = isValidName(session) ? readHeader(folder) : undefined;
  if (!header) return keys;
  try {
    for await (const [record] of replay(folder)) {
      if (record.type !== 'plan.commissioned') continue;
      for (const { address, key } of keyedTasks(record.plan, record.commission, header.project)) keys.set(address, key);
      // A session that was started on a plan has only that plan, so the rest of its rollout need not be read.
      if (header.plan) break;
    }
  } catch (error) {
    if (!(error instanceof MycoError && error.code === 'RolloutUnreadable')) throw error;
  }
  return keys;
}
