/* Gitea, and Forgejo, which has kept its API. */
import * as z from 'zod';
import { fallBackTo } from '../core/errors.ts';
import { PAGE_SIZE, refusedWith, type ForgeApi } from './api.ts';
import type { FailedCheck, Forge, ForgeTarget, PullRequest, PullRequestText, ReviewThread } from './forge.ts';
import { giteaThreads, replyOnGitea } from './gitea-threads.ts';
import { failingPartOf } from './job-log.ts';
import * as shared from './shared-api.ts';

const ALL = `limit=${PAGE_SIZE}`;
/** Gitea treats a pull request as a draft if its title has this prefix. */
const DRAFT_PREFIX = /^(WIP:|\[WIP\]) */i;
/** Matches the end of the link in a commit status that comes from a job of Gitea Actions. */
const JOB_PAGE = /\/actions\/runs\/\d+\/jobs\/\d+$/;

const loginSchema = z.object({ login: z.string() });
const headSchema = z.object({ label: z.string(), repo: z.object({ full_name: z.string() }).nullable() });
const giteaPullSchema = shared.pullSchema.extend({ head: headSchema });
const statusesSchema = z.array(shared.statusSchema.extend({ status: z.string() }));
const runsSchema = z
  .object({ workflow_runs: z.array(z.object({ id: z.number(), html_url: z.string() })) })
  .transform((page) => page.workflow_runs);
const jobsSchema = z
  .object({ jobs: z.array(z.object({ id: z.number(), html_url: z.string() })) })
  .transform((page) => page.jobs);
const teamsSchema = z.array(
  z.object({ id: z.number(), permission: z.string(), units_map: z.record(z.string(), z.string()).nullish() }),
);

export class Gitea implements Forge {
  readonly #base: string;
  #login: string | undefined;

  constructor(
    private readonly api: ForgeApi,
    private readonly target: ForgeTarget,
  ) {
    this.#base = `repos/${target.base.repository}`;
  }

  async checkAccess(signal?: AbortSignal): Promise<string> {
    const login = await this.#signedIn(signal);
    await shared.checkRepositories(this.api, this.target, login, signal);
    // Gitea does not report a token's scopes, but it checks them before it reads a request's body.
    // So an empty request tests the token and creates nothing.
    const probe = { method: 'POST', path: `${this.#base}/pulls`, body: {}, isRepeatable: true } as const;
    await this.api.send(probe, signal).catch(fallBackTo(undefined, refusedWith(422)));
    return login;
  }

  async #signedIn(signal?: AbortSignal): Promise<string> {
    return (this.#login ??= (await this.api.get('user', loginSchema, signal)).login);
  }

  async forkedFrom(signal?: AbortSignal): Promise<string | undefined> {
    return (await shared.readRepository(this.api, this.target.head.repository, signal)).parent?.full_name;
  }

  async findPullRequest(branch: string, signal?: AbortSignal): Promise<PullRequest | undefined> {
    const { head, base } = this.target;
    const isFromBranch = ({ head: { label, repo } }: z.infer<typeof giteaPullSchema>): boolean =>
      label === branch && repo?.full_name.toLowerCase() === head.repository.toLowerCase();
    const newest = (state: string): Promise<z.infer<typeof giteaPullSchema> | undefined> =>
      this.api.find(`${this.#base}/pulls?state=${state}&${ALL}`, z.array(giteaPullSchema), isFromBranch, signal);
    const open = await newest('open');
    if (open) return shared.pullRequestOf(open);
    // The lookup by branches gives only the oldest match, but if it finds none, the closed pull requests need not be read.
    const ends = [base.branch, shared.headLabel(this.target, branch)].map(encodeURIComponent).join('/');
    const oldest = await this.api
      .get(`${this.#base}/pulls/${ends}`, shared.pullSchema, signal)
      .catch(fallBackTo(undefined, refusedWith(404)));
    const pull = oldest && ((await newest('closed')) ?? oldest);
    return pull && shared.pullRequestOf(pull);
  }

  openPullRequest(branch: string, text: PullRequestText, signal?: AbortSignal): Promise<PullRequest> {
    const ends = { head: shared.headLabel(this.target, branch), base: this.target.base.branch };
    const body = { ...ends, title: titleOf(text), body: text.body };
    const request = { method: 'POST', path: `${this.#base}/pulls`, body } as const;
    return shared.createOrFind(
      async () => shared.pullRequestOf(await this.api.call(request, shared.pullSchema, signal)),
      () => this.findPullRequest(branch, signal),
    );
  }

  async readPullRequest(number: number, signal?: AbortSignal): Promise<PullRequest & PullRequestText> {
    const pull = await this.api.get(`${this.#base}/pulls/${number}`, shared.pullSchema, signal);
    const title = pull.title.replace(DRAFT_PREFIX, '');
    return { ...shared.pullRequestOf(pull), title, body: pull.body, isDraft: title !== pull.title };
  }

  async updatePullRequest(number: number, text: Partial<PullRequestText>, signal?: AbortSignal): Promise<void> {
    const now = await this.readPullRequest(number, signal);
    const title = titleOf({ title: text.title ?? now.title, isDraft: text.isDraft ?? now.isDraft });
    const body = { title: title === titleOf(now) ? undefined : title, body: text.body };
    await this.api.send({ method: 'PATCH', path: `${this.#base}/pulls/${number}`, body }, signal);
  }

  async failedChecks(commit: string, signal?: AbortSignal): Promise<FailedCheck[]> {
    const all = await this.api.list(`${this.#base}/commits/${commit}/statuses?${ALL}`, statusesSchema, signal);
    const latest = [...new Map(all.toSorted((a, b) => a.id - b.id).map((each) => [each.context, each])).values()];
    return latest
      .filter(({ status }) => status === 'failure' || status === 'error')
      .map(({ id, context, description, target_url }) => ({
        // Status ids are unique only within one commit.
        id: `${commit}-${id}`,
        name: context,
        summary: description,
        url: target_url ? URL.parse(target_url, this.target.site)?.href : undefined,
      }));
  }

  async logOf(check: FailedCheck, signal?: AbortSignal): Promise<string | undefined> {
    const page = JOB_PAGE.exec(check.url ?? '')?.[0];
    if (!page) return undefined;
    // Forgejo and older versions of Gitea lack these routes, and Gitea 1.25 lists runs only for a repository's owner.
    const ifRefused = fallBackTo(undefined, refusedWith(401, 403, 404));
    const id = await this.#jobIdOf(check, page, signal).catch(ifRefused);
    // With no job id, use the log's link on the job's web page, which anyone can read if the repository is public.
    const path = id ? `${this.#base}/actions/jobs/${id}/logs` : `../../${this.target.base.repository}${page}/logs`;
    const log = await this.api.send({ method: 'GET', path }, signal).catch(ifRefused);
    return log?.text && !log.headers.get('content-type')?.includes('html') ? failingPartOf(log.text) : undefined;
  }

  /** Finds the API's id for a job. The address of the job's page has only the numbers that people see. */
  async #jobIdOf(check: FailedCheck, page: string, signal?: AbortSignal): Promise<number | undefined> {
    const [commit] = check.id.split('-');
    const path = `${this.#base}/actions/runs`;
    const runs = await this.api.list(`${path}?head_sha=${commit}&${ALL}`, runsSchema, signal);
    const run = runs.find(({ html_url }) => html_url.endsWith(page.replace(/\/jobs\/\d+$/, '')));
    const jobs = run ? await this.api.list(`${path}/${run.id}/jobs?${ALL}`, jobsSchema, signal) : [];
    return jobs.find(({ html_url }) => html_url.endsWith(page))?.id;
  }

  openThreads(number: number, signal?: AbortSignal): Promise<ReviewThread[]> {
    return giteaThreads(this.api, { base: this.#base, number }, signal);
  }

  reply(number: number, thread: ReviewThread, text: string, signal?: AbortSignal): Promise<void> {
    return replyOnGitea(this.api, { base: this.#base, number }, thread, text, signal);
  }

  async mayWrite(login: string, signal?: AbortSignal): Promise<boolean> {
    if (!login) return false;
    if (shared.isFromFork(this.target) && login === (await this.#signedIn(signal))) return true;
    const path = `${this.#base}/collaborators/${encodeURIComponent(login)}/permission`;
    const answer = await this.api
      .get(path, shared.permissionSchema, signal)
      .catch(fallBackTo(false, refusedWith(404)))
      .catch(fallBackTo(undefined, refusedWith(403)));
    return answer ?? this.#isSeenToWrite(login, signal);
  }

  /** Infers write access from the repository's assignees and teams, since only an admin may ask for another user's permission. */
  async #isSeenToWrite(login: string, signal?: AbortSignal): Promise<boolean> {
    const assignees = await this.api.get(`${this.#base}/assignees`, z.array(loginSchema), signal);
    if (!assignees.some((user) => user.login === login)) return false;
    // In a personal repository, which has no teams, only writers can be assigned. In an organization's, readers can be too.
    const teams = await this.api
      .get(`${this.#base}/teams`, teamsSchema, signal)
      .catch(fallBackTo([], refusedWith(405)));
    const writes = (team: (typeof teams)[number]): boolean =>
      ['write', 'admin', 'owner'].includes(team.units_map?.['repo.code'] ?? team.permission);
    if (teams.every(writes)) return true;
    for (const { id } of teams.filter(writes)) {
      const member = this.api.get(`teams/${id}/members/${encodeURIComponent(login)}`, loginSchema, signal);
      if (await member.catch(fallBackTo(undefined, refusedWith(403, 404)))) return true;
    }
    return false;
  }
}

function titleOf({ title, isDraft }: Pick<PullRequestText, 'title' | 'isDraft'>): string {
  return isDraft ? `WIP: ${title}` : title;
}
