/* Pushes a plan's work, and opens or updates its one pull request. */
import { ROOT } from '../../core/address.ts';
import { isBug, MycoError } from '../../core/errors.ts';
import type { Forge, PullRequest } from '../../forge/forge.ts';
import { mergeRequestArguments, mergeRequestIn, whereToOpen } from '../../forge/without-api.ts';
import { isHostLoss } from '../../hosts/host-loss.ts';
import { checkboxesOf } from '../../orchestrator/checkboxes.ts';
import type { Publish } from '../../orchestrator/plan-run.ts';
import { tickedTree } from '../../orchestrator/ticked-tree.ts';
import type { ResolvedPlan } from '../../rollout/plan-records.ts';
import type { PullRequestLink, PullRequestSpec } from '../../rollout/pull-request-records.ts';
import type { GitWorkspace } from '../../workspace/git-workspace.ts';
import { recordMeta } from '../records.ts';
import type { Session } from '../session.ts';
import { isUnfinished, withReport } from './body.ts';
import { publiciser } from './public-text.ts';
import { remotesInSession, type Remotes } from './remotes.ts';
import { sendReplies } from './replies.ts';

const NOTHING_TO_OPEN = { landed: false, text: 'No file has changed, so there is no pull request.' };

/** Publishes a plan's work. Each step first checks what the remote and the forge have, so a resume after a kill duplicates nothing. */
export class Publisher {
  constructor(
    private readonly session: Session,
    private readonly plan: ResolvedPlan,
    private readonly spec: PullRequestSpec,
  ) {}

  readonly publish: Publish = async (workspace, signal) => {
    const { repository } = workspace.project;
    const [before, after] = await Promise.all(
      [workspace.origin.base, workspace.queue.tip].map((commit) => repository.treeOf(commit)),
    );
    if (before === after && !this.session.rollout.state.pullRequest.mayBePushed) return NOTHING_TO_OPEN;
    try {
      return { landed: true, text: await this.#publish(workspace, signal) };
    } catch (error) {
      signal.throwIfAborted();
      const isWaitedOut = isHostLoss(error) || this.session.hostFaults.faultOf(error) !== undefined;
      if (!(error instanceof MycoError) || isBug(error) || isWaitedOut) throw error;
      // The error code `LandingBlocked` keeps the session resumable.
      throw new MycoError('LandingBlocked', error.message, error);
    }
  };

  /** Replies to the review comments whose tasks have ended. */
  reply(signal: AbortSignal): Promise<void> {
    return this.session.hostFaults.outlast(ROOT, () => sendReplies(this.spec, this.session, signal), signal);
  }

  async #publish(workspace: GitWorkspace, signal: AbortSignal): Promise<string> {
    const { rollout } = this.session;
    const remotes = remotesInSession(this.spec, this.session);
    const isDraft = isUnfinished(rollout.state);
    const said = await this.#push(workspace, remotes, isDraft, signal);
    const opened = remotes.forge && (await this.#describe(remotes.forge, isDraft, signal));
    const link: PullRequestLink | undefined = opened ? { url: opened.url, number: opened.number } : this.#linkIn(said);
    if (link?.number && !rollout.state.meta.pullRequests.includes(link.url))
      await recordMeta(rollout, { agent: ROOT, pullRequests: [...rollout.state.meta.pullRequests, link.url] });
    await rollout.append({ type: 'pr.published', link, isDraft });
    const pushed = `Pushed to ${remotes.head.label}.`;
    if (opened && opened.state !== 'open')
      return `${pushed} Its pull request is already ${opened.state}: ${opened.url}`;
    if (!link) return `${pushed} Open a pull request from that branch.`;
    if (link.number === null) return `${pushed} Open its pull request at ${link.url}`;
    return `${pushed} The ${isDraft ? 'draft ' : ''}pull request is ${link.url}`;
  }

  /** Resolves with what the remote said, which is empty if it had the work already. */
  async #push(workspace: GitWorkspace, { head }: Remotes, isDraft: boolean, signal: AbortSignal): Promise<string> {
    const { rollout } = this.session;
    const boxes = [...checkboxesOf(ROOT, this.plan, { landed: true, shared: false }, rollout)].map(([tasks]) => tasks);
    const tick = (commit: string): Promise<string> =>
      tickedTree(workspace.project.repository, commit, boxes, rollout.warnOnce);
    let said = '';
    const send = async (commit: string): Promise<void> => {
      await rollout.append({ type: 'pr.pushing', commit });
      const text = { title: this.spec.title, body: this.#body(''), isDraft };
      const { target } = this.spec;
      said = await head.push(commit, target.kind === 'gitlab' ? mergeRequestArguments(target, text) : [], signal);
    };
    await workspace.push({ branch: head, tick, send }, signal);
    return said;
  }

  async #describe(forge: Forge, isDraft: boolean, signal: AbortSignal): Promise<PullRequest> {
    const { branch } = this.spec;
    const known = this.session.rollout.state.pullRequest;
    const number = known.link?.number ?? (await forge.findPullRequest(branch, signal))?.number;
    if (number === undefined)
      return forge.openPullRequest(branch, { title: this.spec.title, body: this.#body(''), isDraft }, signal);
    const present = await forge.readPullRequest(number, signal);
    // A person's choice between draft and ready stands until myco's own verdict changes.
    const turns = isDraft !== known.isDraft && isDraft !== present.isDraft && present.state === 'open';
    await forge.updatePullRequest(number, { body: this.#body(present.body), ...(turns && { isDraft }) }, signal);
    return present;
  }

  /** For a forge with no API: the merge request that the push has opened, or else where a person can open one. */
  #linkIn(pushOutput: string): PullRequestLink | undefined {
    const url = whereToOpen(this.spec.target, pushOutput);
    const named = mergeRequestIn(pushOutput) ?? this.session.rollout.state.pullRequest.link;
    return named ?? (url ? { url, number: null } : undefined);
  }

  #body(present: string): string {
    const { rollout, preflight } = this.session;
    return withReport(present, rollout.state, publiciser(rollout.state, preflight.locations, preflight.config.secrets));
  }
}
