import * as z from 'zod';
import { fallBackTo } from '../core/errors.ts';
import { paragraphs } from '../core/text.ts';
import { ForgeRefusal, PAGE_SIZE, refusedWith, type ForgeApi } from './api.ts';
import type { FailedCheck, Forge, ForgeTarget, PullRequest, PullRequestText, ReviewThread } from './forge.ts';
import { resolvedComments, setDraft, viewerLogin, writingReviewers } from './github-graphql.ts';
import { failingPartOf } from './job-log.ts';
import * as shared from './shared-api.ts';

const ALL = `per_page=${PAGE_SIZE}`;
/** The conclusions that count as failed. A run that was cancelled, or waits for approval, says nothing about the code. */
const FAILURES = ['failure', 'timed_out'];
/** The states of the reviews whose text may ask for a change: not an approval, a dismissed review or one that is still pending. */
const REVIEWS_THAT_ASK = ['COMMENTED', 'CHANGES_REQUESTED'];

const githubPullSchema = shared.pullSchema.extend({ node_id: z.string(), draft: z.boolean().default(false) });
const checkRunSchema = z.object({
  id: z.number(),
  name: z.string(),
  conclusion: z.string().nullable(),
  html_url: z.string().nullable(),
  output: z.object({ title: z.string().nullable(), summary: z.string().nullable(), text: z.string().nullish() }),
  app: z.object({ slug: z.string().optional() }).nullable(),
});
const checkRunsSchema = z.object({ check_runs: z.array(checkRunSchema) }).transform((page) => page.check_runs);
const statusesSchema = z
  .object({ statuses: z.array(shared.statusSchema.extend({ state: z.string() })) })
  .transform((page) => page.statuses);
const lineCommentSchema = shared.commentSchema.extend({
  node_id: z.string(),
  pull_request_review_id: z.number().nullable(),
  in_reply_to_id: z.number().nullish(),
  path: z.string(),
  line: z.int().nullish(),
  side: z.string().nullish(),
  diff_hunk: z.string(),
});

export class GitHub implements Forge {
  readonly #base: string;
  /** The pull request whose threads were read last. */
  #number: number | undefined;
  #login: string | undefined;

  constructor(
    private readonly api: ForgeApi,
    private readonly target: ForgeTarget,
  ) {
    this.#base = `repos/${target.base.repository}`;
  }

  async checkAccess(signal?: AbortSignal): Promise<string> {
    const login = await this.#signedIn(signal);
    // A repository's `permissions` do not describe the token of a workflow or an app.
    await shared.checkRepositories(this.api, this.target, isBot(login) ? undefined : login, signal);
    return login;
  }

  async #signedIn(signal?: AbortSignal): Promise<string> {
    return (this.#login ??= await viewerLogin(this.api, signal));
  }

  async forkedFrom(signal?: AbortSignal): Promise<string | undefined> {
    return (await shared.readRepository(this.api, this.target.head.repository, signal)).parent?.full_name;
  }

  async findPullRequest(branch: string, signal?: AbortSignal): Promise<PullRequest | undefined> {
    const head = encodeURIComponent(`${shared.ownerOf(this.target.head.repository)}:${branch}`);
    const path = `${this.#base}/pulls?state=all&head=${head}&${ALL}`;
    const pulls = await this.api.list(path, z.array(shared.pullSchema), signal);
    const pull = pulls.find(({ state }) => state === 'open') ?? pulls[0];
    return pull && shared.pullRequestOf(pull);
  }

  openPullRequest(branch: string, text: PullRequestText, signal?: AbortSignal): Promise<PullRequest> {
    const { head, base } = this.target;
    // `OWNER:BRANCH` is ambiguous if a repository and its fork have the same owner, so the fork must then be named too.
    const isOwnFork =
      shared.isFromFork(this.target) && shared.ownerOf(head.repository) === shared.ownerOf(base.repository);
    const ends = {
      head: shared.headLabel(this.target, branch),
      base: base.branch,
      ...(isOwnFork && { head_repo: head.repository }),
    };
    const create = async (draft: boolean): Promise<PullRequest> => {
      const body = { ...ends, title: text.title, body: text.body, draft };
      const request = { method: 'POST', path: `${this.#base}/pulls`, body } as const;
      const pull = await this.api.call(request, shared.pullSchema, signal).catch(fallBackTo(undefined, lacksDrafts));
      return pull ? shared.pullRequestOf(pull) : create(false);
    };
    return shared.createOrFind(
      () => create(text.isDraft),
      () => this.findPullRequest(branch, signal),
    );
  }

  async readPullRequest(number: number, signal?: AbortSignal): Promise<PullRequest & PullRequestText> {
    const pull = await this.api.get(`${this.#base}/pulls/${number}`, githubPullSchema, signal);
    return { ...shared.pullRequestOf(pull), title: pull.title, body: pull.body, isDraft: pull.draft };
  }

  async updatePullRequest(number: number, text: Partial<PullRequestText>, signal?: AbortSignal): Promise<void> {
    const { title, body, isDraft } = text;
    const path = `${this.#base}/pulls/${number}`;
    const pull = await ((title ?? body) === undefined
      ? this.api.get(path, githubPullSchema, signal)
      : this.api.call({ method: 'PATCH', path, body: { title, body } }, githubPullSchema, signal));
    if (isDraft === undefined || isDraft === pull.draft || pull.state !== 'open') return;
    await setDraft(this.api, pull.node_id, isDraft, signal).catch(fallBackTo(undefined, lacksDrafts));
  }

  async failedChecks(commit: string, signal?: AbortSignal): Promise<FailedCheck[]> {
    const path = `${this.#base}/commits/${commit}`;
    const runs = await this.api.list(`${path}/check-runs?filter=latest&${ALL}`, checkRunsSchema, signal);
    const statuses = await this.api.list(`${path}/status?${ALL}`, statusesSchema, signal);
    const failedRuns = runs
      .filter(({ conclusion }) => FAILURES.includes(conclusion ?? ''))
      .map(({ id, name, conclusion, output, html_url, app }) => ({
        id: `${app?.slug === 'github-actions' ? 'job' : 'check'}-${id}`,
        name,
        summary: paragraphs(output.title ?? '', output.summary ?? '') || (conclusion ?? ''),
        url: html_url ?? undefined,
      }));
    const failedStatuses = statuses
      .filter(({ state }) => state === 'failure' || state === 'error')
      .map(({ id, context, description, target_url }) => ({
        id: `status-${id}`,
        name: context,
        summary: description,
        url: target_url || undefined,
      }));
    return [...failedRuns, ...failedStatuses];
  }

  async logOf(check: FailedCheck, signal?: AbortSignal): Promise<string | undefined> {
    const [kind, id] = check.id.split('-');
    const read = async (): Promise<string | null | undefined> => {
      if (kind === 'job')
        return (await this.api.send({ method: 'GET', path: `${this.#base}/actions/jobs/${id}/logs` }, signal)).text;
      if (kind !== 'check') return undefined;
      return (await this.api.get(`${this.#base}/check-runs/${id}`, checkRunSchema, signal)).output.text;
    };
    // Logs expire, and a token may lack the right to read them.
    const log = await read().catch(fallBackTo(undefined, refusedWith(403, 404, 410)));
    return log ? failingPartOf(log) : undefined;
  }

  async openThreads(number: number, signal?: AbortSignal): Promise<ReviewThread[]> {
    this.#number = number;
    const list = <T>(path: string, schema: z.ZodType<T>): Promise<T[]> =>
      this.api.list(`${this.#base}/${path}?${ALL}`, z.array(schema), signal);
    const onLines = await list(`pulls/${number}/comments`, lineCommentSchema);
    const reviews = await list(`pulls/${number}/reviews`, shared.reviewSchema);
    const onWhole = await list(`issues/${number}/comments`, shared.commentSchema);
    const pull = { repository: this.target.base.repository, number };
    const resolved = onLines.length > 0 ? await resolvedComments(this.api, pull, signal) : [];

    const pending = reviews.flatMap(({ id, state }) => (state === 'PENDING' ? id : []));
    const sent = onLines.filter((comment) => !pending.includes(comment.pull_request_review_id ?? NaN));
    const threads = new Map<number, typeof sent>();
    for (const comment of sent) {
      const first = comment.in_reply_to_id ?? comment.id;
      threads.set(first, [...(threads.get(first) ?? []), comment]);
    }
    const lineThreads = [...threads.values()].flatMap((comments) => {
      const [first] = comments;
      if (!first || resolved.includes(first.node_id)) return [];
      // An outdated comment has no line, and one on the left has a line of the old file.
      const line = first.side === 'LEFT' ? undefined : (first.line ?? undefined);
      const place = { path: first.path, line, diffHunk: first.diff_hunk };
      return { id: `line-${first.id}`, place, comments: comments.map((each) => shared.reviewCommentOf('line', each)) };
    });
    const asking = reviews.filter(({ state }) => REVIEWS_THAT_ASK.includes(state));
    return [...lineThreads, ...shared.threadsOfWhole('review', asking), ...shared.threadsOfWhole('comment', onWhole)];
  }

  async mayWrite(login: string, signal?: AbortSignal): Promise<boolean> {
    if (!login || isBot(login)) return false;
    if (shared.isFromFork(this.target) && login === (await this.#signedIn(signal))) return true;
    const path = `${this.#base}/collaborators/${encodeURIComponent(login)}/permission`;
    const answer = await this.api
      .get(path, shared.permissionSchema, signal)
      .catch(fallBackTo(false, refusedWith(404)))
      .catch(fallBackTo(undefined, refusedWith(403)));
    if (answer !== undefined) return answer;
    // GitHub shows permissions only to users who may push, so a contributor with a fork has to infer them.
    const { repository } = this.target.base;
    if (login.toLowerCase() === shared.ownerOf(repository).toLowerCase()) return true;
    if (this.#number === undefined) return false;
    return (await writingReviewers(this.api, { repository, number: this.#number }, signal)).includes(login);
  }

  async reply(number: number, thread: ReviewThread, text: string, signal?: AbortSignal): Promise<void> {
    const [kind, id] = thread.id.split('-');
    const path = kind === 'line' ? `pulls/${number}/comments/${id}/replies` : `issues/${number}/comments`;
    await this.api.send({ method: 'POST', path: `${this.#base}/${path}`, body: { body: text } }, signal);
  }
}

function isBot(login: string): boolean {
  return login.endsWith('[bot]');
}

/** Whether GitHub has refused a draft, as it does for private repositories on some pricing plans. */
function lacksDrafts(thrown: unknown): boolean {
  return thrown instanceof ForgeRefusal && /draft pull requests are not supported/i.test(thrown.message);
}
