/* Decides where a run's pull request goes, and checks that it can get there, before any money is spent. */
import { basename, extname } from 'node:path';
import { ROOT } from '../../core/address.ts';
import { startOf } from '../../core/cuts.ts';
import { fallBackTo, isBug, MycoError, NotStarted } from '../../core/errors.ts';
import { redactor } from '../../core/secrets.ts';
import { plural, someOf } from '../../core/text.ts';
import type { ForgeTarget } from '../../forge/forge.ts';
import { inertTitle } from '../../forge/inert-text.ts';
import { resolveTarget } from '../../forge/target.ts';
import { gitWithoutHost } from '../../git/in-process-git.ts';
import { readHistory } from '../../rollout/history.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { PullRequestSpec } from '../../rollout/pull-request-records.ts';
import { sessionRef } from '../../rollout/session-folder.ts';
import type { PlanOptions } from '../options.ts';
import type { Preflight } from '../preflight.ts';
import { newSessionId, sessionsOfPlan } from '../store.ts';
import { remotesOf, type Remotes } from './remotes.ts';

const LONGEST_TITLE = 120;
const LONGEST_SLUG = 40;
const SUFFIX_LENGTH = 5;
/** The most earlier sessions that are searched for a pull request, since the whole rollout of each must be read. */
const MOST_EARLIER_SESSIONS = 20;

/** Decides and checks where the pull request goes. No session exists yet, so an expected failure is thrown as `NotStarted`. */
export function preparePullRequest(
  plan: ResolvedPlan,
  options: PlanOptions,
  preflight: Preflight,
): Promise<PullRequestSpec> {
  return decideAndCheck(plan, options, preflight).catch((error: unknown) => {
    throw error instanceof MycoError && !isBug(error) ? new NotStarted(error.code, error.message, error) : error;
  });
}

async function decideAndCheck(
  plan: ResolvedPlan,
  options: PlanOptions,
  preflight: Preflight,
): Promise<PullRequestSpec> {
  const { signal } = options;
  const git = gitWithoutHost(preflight.locations.project, preflight.config.toolEnv);
  const title = redactor(preflight.config.secrets)(titleOf(plan));
  const branch = (await git.query(['branch', '--show-current'])) || undefined;
  const target = await resolveTarget(git, { remote: options.remote, branch }, preflight.config);
  const spec = { target, branch: branchFor(title), title: inertTitle(title) };
  const remotes = remotesOf(spec, git, preflight);
  await remotes.forge?.checkAccess(signal);
  await checkRemotes(remotes, preflight, signal);
  warnIfForgeIsUnknown(target, preflight);
  if (!plan.again) await refuseIfAlreadyOpen(plan, remotes, preflight);
  return spec;
}

/** The plan's first heading; or else the title of its only task, or the name of its file. */
export function titleOf({ context, tasks, name }: Pick<ResolvedPlan, 'context' | 'tasks' | 'name'>): string {
  const heading = /^# +(\S.*)/m.exec(context)?.[1];
  const title = heading ?? (tasks.length === 1 ? tasks[0]?.title : undefined) ?? basename(name, extname(name));
  return startOf(title.trim(), LONGEST_TITLE);
}

/** Names the pull request's branch. A random suffix keeps runs apart. It is not under `myco/`, whose branches `myco clean` deletes. */
export function branchFor(title: string): string {
  const unaccented = title.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const slug = (unaccented.match(/[a-z\d]+/g) ?? ['plan']).join('-').slice(0, LONGEST_SLUG).replace(/-$/, '');
  return `myco-${slug}-${newSessionId().slice(0, SUFFIX_LENGTH)}`;
}

async function checkRemotes({ git, head, base }: Remotes, { warn }: Preflight, signal?: AbortSignal): Promise<void> {
  const commit = await base.fetch(signal);
  if (!commit) {
    const hint = `Push ${base.name} first, or switch to the branch that the work is for.`;
    throw new MycoError('RepositoryUnfit', `There is no ${base.label} for a pull request to merge into.`, { hint });
  }
  await head.checkAccess(signal);
  const ahead = Number(await git.run(['rev-list', '--count', `${commit}..HEAD`]));
  if (ahead > 0)
    warn(`You have ${plural(ahead, 'commit')} that ${base.label} lacks. The pull request includes that work.`);
}

/** Warns before the run if the kind of forge is unknown, as a self-hosted one's often is. Setting it after the run is too late. */
function warnIfForgeIsUnknown({ kind, site }: ForgeTarget, { config, warn }: Preflight): void {
  if (kind !== 'other' || !site || config.settings.forge.kind === 'other') return;
  const fix = 'Set `kind` under [forge] to "github", "gitea", "gitlab" or "other".';
  warn(`myco does not know what forge ${site} is, so it pushes a branch, and you open the pull request. ${fix}`);
}

/** Refuses to do tasks again that an open pull request has. A forge with no API cannot say, so that only gets a warning. */
async function refuseIfAlreadyOpen(plan: ResolvedPlan, { forge }: Remotes, preflight: Preflight): Promise<void> {
  const { locations, warn } = preflight;
  for (const { id } of (await sessionsOfPlan(locations, plan.path)).slice(0, MOST_EARLIER_SESSIONS)) {
    const { state } = (await readHistory(sessionRef(locations.home, id).folder).catch(fallBackTo(undefined))) ?? {};
    const earlier = state?.resolvedPlans.get(ROOT)?.commission;
    if (!earlier?.pullRequest || !state?.pullRequest.mayBePushed) continue;
    const shared = plan.tasks.filter(({ key }) => earlier.tasks.some((task) => task.key === key)).map(({ id }) => id);
    if (shared.length === 0) continue;
    const { branch } = earlier.pullRequest;
    const retry = `\`myco retry --session ${id}\` adds its failed tasks`;
    if (!forge)
      return warn(`Session ${id} has pushed ${someOf(shared)} to ${branch}. This run starts afresh. ${retry}.`);
    const found = await forge.findPullRequest(branch);
    if (found?.state !== 'open') continue;
    const message = `Session ${id} has a pull request open for ${someOf(shared)}: ${found.url}`;
    const hint = `${retry}, and \`myco follow ${id}\` answers its reviews. --again opens another.`;
    throw new MycoError('UsageInvalid', message, { hint });
  }
}
