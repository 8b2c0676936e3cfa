/* `myco follow`: answers a pull request's checks and reviews, in rounds of the session's plan. */
import { setTimeout as sleep } from 'node:timers/promises';
import { chosenModel } from '../../config/agent-choice.ts';
import { childOf, ROOT } from '../../core/address.ts';
import { failure, fallBackTo, MycoError } from '../../core/errors.ts';
import { plural, someOf } from '../../core/text.ts';
import { refusedWith } from '../../forge/api.ts';
import type { PlanOutcome } from '../../orchestrator/records.ts';
import type { History } from '../../rollout/history.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { PullRequestSpec } from '../../rollout/pull-request-records.ts';
import type { SessionState } from '../../rollout/state.ts';
import type { LiveAgent } from '../../supervisor/registry.ts';
import { refuseUnfitAgents } from '../external-agent-checks.ts';
import { checkOptions, type FollowOptions } from '../options.ts';
import { openPlan, workOnPlan } from '../plan.ts';
import { refuseIfNotResumable } from '../resume-checks.ts';
import { reopenSession } from '../resume.ts';
import type { Run } from '../run.ts';
import type { Session, Work } from '../session.ts';
import { remotesInSession } from './remotes.ts';
import { sendReplies } from './replies.ts';
import { lookForWork, recordRound, roundForTheirCommits, type Followed } from './round.ts';

interface Opened {
  plan: ResolvedPlan;
  spec: PullRequestSpec;
  number: number;
  url: string;
}

/** Goes on with a session that has opened a pull request. `agent` and `model` are for the new tasks alone. */
export async function followPullRequest(options: FollowOptions): Promise<Run> {
  checkOptions(options);
  const { agent, model: named, watch = false, ...rest } = options;
  const model = chosenModel({ agent, model: named });
  const check = (history: History): void => {
    openedBy(history.state);
    refuseIfNotResumable(history, undefined);
  };
  const prepare = async (session: Session): Promise<Work> => {
    const opened = openedBy(session.rollout.state);
    const { forge, ...remotes } = remotesInSession(opened.spec, session);
    if (!forge) throw hasNoApi();
    const follower = new Follower(session, opened, { ...remotes, forge, number: opened.number }, { model, watch });
    const uses = [
      {
        model: model ?? chosenModel(opened.plan) ?? session.preflight.sessionSettings.model,
        isLocal: !opened.plan.hosts,
      },
    ];
    refuseUnfitAgents(uses, session.preflight);
    return workOnPlan(session, opened.plan, true, (root, signal) => follower.run(root, signal));
  };
  return reopenSession(rest, prepare, { check, retried: { model } });
}

function openedBy({ header, resolvedPlans, pullRequest: { link } }: SessionState): Opened {
  const plan = resolvedPlans.get(ROOT)?.commission;
  if (!plan?.pullRequest) {
    const hint = 'Name a session that ran `myco orchestrate PLAN --pr`; `myco sessions` lists them.';
    throw new MycoError('UsageInvalid', `Session ${header?.id} has no pull request to follow.`, { hint });
  }
  if (!['github', 'gitea'].includes(plan.pullRequest.target.kind)) throw hasNoApi();
  if (link?.number) return { plan, spec: plan.pullRequest, number: link.number, url: link.url };
  const hint = '`myco resume` goes on with a run that is unfinished, and `myco retry` with tasks that have failed.';
  throw new MycoError('UsageInvalid', `Session ${header?.id} has not opened its pull request yet.`, { hint });
}

function hasNoApi(): MycoError {
  const hint = 'If it is one of those, set `kind` under [forge] before you run the plan.';
  return new MycoError('UsageInvalid', 'myco can follow a pull request only on GitHub, Gitea or Forgejo.', { hint });
}

class Follower {
  /** The ids of the tasks that this run has worked on. */
  readonly #tasks: string[] = [];
  #rounds = 0;
  #hasPushed = false;

  constructor(
    private readonly session: Session,
    private readonly opened: Opened,
    private readonly followed: Followed,
    private readonly options: { model: string | undefined; watch: boolean },
  ) {}

  async run(root: LiveAgent, signal: AbortSignal): Promise<PlanOutcome> {
    const { session, opened, followed, options } = this;
    const { plan, spec, url } = opened;
    const { poll_seconds: pollSeconds, rounds: mostRounds } = session.preflight.config.settings.follow;
    // A round that a kill or a pause has cut short is finished first.
    const cutShort = this.#isRoundOpen() && (await this.#runRound(root, signal));
    if (cutShort && cutShort.error) return cutShort;
    if (options.watch) session.rollout.notify('info', `Watching ${url}, every ${plural(pollSeconds, 'second')}.`);
    for (;;) {
      const found = await this.#outlast(async () => {
        await sendReplies(spec, session, signal);
        return lookForWork(followed, plan, session, signal);
      }, signal);
      if (typeof found === 'string') return this.#outcome(`The pull request is ${found}: ${url}`);
      if (found) {
        if (found.tasks.length > 0 && ++this.#rounds > mostRounds) return this.#outOfRounds(mostRounds);
        await recordRound(found, plan, options.model, session);
        const outcome = await this.#runRound(root, signal);
        if (outcome.error) return outcome;
      }
      if (!options.watch) return this.#outcome(`The pull request is ${url}`);
      await this.#untilNextLook(signal);
    }
  }

  #isRoundOpen(): boolean {
    const { ending } = this.session.rollout.state.plans.get(ROOT) ?? {};
    return !ending || ending.error?.code === 'LandingBlocked';
  }

  async #runRound(root: LiveAgent, signal: AbortSignal): Promise<PlanOutcome> {
    const { session, opened } = this;
    const { state } = session.rollout;
    const open = state.specsOf(ROOT, opened.plan.tasks).filter(({ id }) => !state.task(childOf(ROOT, id)).ending);
    this.#tasks.push(...open.map(({ id }) => id));
    const outcome = await (await openPlan(session, opened.plan, true))(root, signal);
    signal.throwIfAborted();
    this.#hasPushed ||= outcome.landed;
    if (outcome.error?.code !== 'LandingBlocked') return outcome;

    const repair = await this.#outlast(() => roundForTheirCommits(this.followed, opened.plan, session, signal), signal);
    if (!repair || ++this.#rounds > session.preflight.config.settings.follow.rounds) return outcome;
    await recordRound(repair, opened.plan, this.options.model, session);
    return this.#runRound(root, signal);
  }

  /** Runs `look`. A watch may last days, so it waits out any failure of git or the forge except a bad token. */
  #outlast<T>(look: () => Promise<T>, signal: AbortSignal): Promise<T> {
    if (!this.options.watch) return look();
    const asOutage = (error: unknown): never => {
      const isRemote = error instanceof MycoError && ['GitFailed', 'ForgeRefused'].includes(error.code);
      throw isRemote && !refusedWith(401)(error) ? new MycoError('ForgeUnavailable', error.message, error) : error;
    };
    return this.session.hostFaults.outlast(ROOT, () => look().catch(asOutage), signal);
  }

  async #untilNextLook(signal: AbortSignal): Promise<void> {
    const { follow } = this.session.preflight.config.settings;
    await sleep(follow.poll_seconds * 1000, undefined, { signal }).catch(fallBackTo(undefined));
    signal.throwIfAborted();
  }

  #outcome(closing: string): PlanOutcome {
    const { state } = this.session.rollout;
    const failed = this.#tasks.filter((id) => state.task(childOf(ROOT, id)).status !== 'done');
    const { length } = this.#tasks;
    const quiet = this.#hasPushed ? 'The branch is up to date.' : 'There was nothing new.';
    const count = length > 0 ? `${length - failed.length} of ${plural(length, 'new task')} done.` : quiet;
    const text = [count, ...(failed.length > 0 ? [`Not done: ${someOf(failed)}.`] : []), closing].join(' ');
    return { status: failed.length > 0 ? 'failed' : 'done', landed: true, text };
  }

  #outOfRounds(most: number): PlanOutcome {
    const hint = '`myco follow` goes on, and `rounds` under [follow] sets the limit.';
    const error = failure('LimitReached', `The pull request has more to do after ${plural(most, 'round')}.`, { hint });
    return { ...this.#outcome(`The pull request is ${this.opened.url}`), status: 'failed', error };
  }
}
