/*
 * The REST routes of the stand-in for GitHub. Each refuses a parameter or a field that GitHub's description does not
 * give it.
 */
import * as z from 'zod';
import { Refusal, SITE, type StoredRepository } from './github-state.ts';
import { USERS } from './test-forge.ts';

export interface Call {
  repository: StoredRepository;
  login: string;
  /** What stands for each `*` of the route. */
  parts: string[];
  query: Record<string, string>;
  body: unknown;
}

export type Answer = { json: unknown } | { items: unknown[]; key?: string } | { download: string };

const text = z.string().max(65_536);
const title = z.string().min(1).max(256);
const commentBody = z.strictObject({ body: text.min(1) });
const noQuery = z.strictObject({});

function found<T>(value: T | undefined): T {
  if (value === undefined) throw new Refusal(404, 'Not Found');
  return value;
}

const invalid = (detail: string) => new Refusal(422, 'Validation Failed', detail);
const pullOf = ({ repository, parts }: Call) => found(repository.pulls[Number(parts[0]) - 1]);
const discussionOf = (call: Call) => call.repository.discussions.get(pullOf(call).number)!;
const latestBy = <T>(items: T[], key: (item: T) => string) => [
  ...new Map(items.map((item) => [key(item), item])).values(),
];

function createPull({ repository, body }: Call): Answer {
  const schema = z.strictObject({
    title,
    head: text,
    base: text,
    body: text.optional(),
    draft: z.boolean().optional(),
  });
  const { head, base, draft = false, ...words } = schema.parse(body);
  const label = head.includes(':') ? head : `${repository.owner}:${head}`;
  const ref = label.slice(label.indexOf(':') + 1);
  const tip = repository.sourceOf(label)?.tipOf(ref);
  if (!tip || !repository.tipOf(base)) throw invalid(`${tip ? 'base' : 'head'} is invalid`);
  if (tip === repository.tipOf(base)) throw invalid(`No commits between ${base} and ${head}`);
  if (repository.pulls.some((pull) => pull.state === 'open' && pull.head.label === label && pull.base.ref === base))
    throw invalid(`A pull request already exists for ${label}.`);
  if (draft && !repository.hasDrafts) throw invalid('Draft pull requests are not supported in this repository.');
  const number = repository.pulls.length + 1;
  const names = {
    number,
    node_id: `PR_${repository.name}_${number}`,
    html_url: `${SITE}/${repository.name}/pull/${number}`,
  };
  const ends = { head: { label, ref }, base: { ref: base } };
  repository.pulls.push({
    ...names,
    ...ends,
    title: words.title,
    body: words.body || null,
    draft,
    state: 'open',
    merged_at: null,
  });
  repository.discussions.set(number, { comments: [], reviews: [], lineComments: [], resolved: new Set() });
  return { json: repository.pulls.at(-1) };
}

/** The parameters of the routes that take any, apart from those for paging. */
const QUERIES: Record<string, z.ZodType> = {
  'GET /pulls': z.strictObject({
    state: z.enum(['open', 'closed', 'all']).optional(),
    head: text.includes(':').optional(),
  }),
  'GET /commits/*/check-runs': z.strictObject({ filter: z.literal('latest').optional() }),
};

/** The routes under `/repos/OWNER/NAME`. */
const ROUTES: Record<string, (call: Call) => Answer> = {
  'GET ': ({ repository: { name, parent, writers }, login }) => ({
    json: {
      full_name: name,
      archived: false,
      permissions: { pull: true, push: writers.includes(login) && !login.endsWith('[bot]') },
      ...(parent && { parent: { full_name: parent.name } }),
    },
  }),
  'GET /pulls': ({ repository, query: { state = 'open', head } }) => ({
    items: repository.pulls
      .filter((pull) => [pull.state, 'all'].includes(state) && (!head || pull.head.label === head))
      .toReversed(),
  }),
  'POST /pulls': createPull,
  'GET /pulls/*': (call) => ({ json: pullOf(call) }),
  'PATCH /pulls/*': (call) => ({
    json: Object.assign(pullOf(call), z.strictObject({ title, body: text }).partial().parse(call.body)),
  }),
  'GET /pulls/*/reviews': (call) => ({
    items: discussionOf(call).reviews.filter(({ state, user }) => state !== 'PENDING' || user.login === call.login),
  }),
  'GET /pulls/*/comments': (call) => {
    const { lineComments, reviews } = discussionOf(call);
    const unsent = reviews.filter(({ state, user }) => state === 'PENDING' && user.login !== call.login);
    return { items: lineComments.filter((comment) => !unsent.some(({ id }) => id === comment.pull_request_review_id)) };
  },
  'POST /pulls/*/comments/*/replies': (call) => {
    const { repository, login, parts, body } = call;
    const { id, path, line, in_reply_to_id } = found(
      discussionOf(call).lineComments.find((c) => c.id === Number(parts[1])),
    );
    if (in_reply_to_id) throw invalid('Replies to replies are not supported.');
    const place = { path, line, in_reply_to_id: id };
    return { json: repository.addLineComment(pullOf(call).number, login, commentBody.parse(body).body, place) };
  },
  'GET /issues/*/comments': (call) => ({ items: discussionOf(call).comments }),
  'POST /issues/*/comments': (call) => {
    const comment = call.repository.remark(pullOf(call).number, call.login, commentBody.parse(call.body).body);
    discussionOf(call).comments.push(comment);
    return { json: comment };
  },
  'GET /commits/*/status': ({ repository, parts }) => ({
    key: 'statuses',
    items: latestBy(
      repository.statuses.filter(({ sha }) => sha === parts[0]),
      ({ context }) => context,
    ),
  }),
  'GET /commits/*/check-runs': ({ repository, parts }) => ({
    key: 'check_runs',
    items: latestBy(
      repository.checkRuns.filter(({ head_sha }) => head_sha === parts[0]),
      ({ name }) => name,
    ),
  }),
  'GET /check-runs/*': ({ repository, parts }) => ({
    json: found(repository.checkRuns.find(({ id }) => id === Number(parts[0]))),
  }),
  'GET /actions/jobs/*/logs': ({ repository, parts }) => ({ download: found(repository.logs.get(Number(parts[0]))) }),
  'GET /collaborators/*/permission': ({ repository: { writers, owner }, login, parts }) => {
    if (!writers.includes(login)) throw new Refusal(403, 'Must have push access to view collaborator permission.');
    const user = found(USERS.find((name) => name === parts[0]));
    return { json: { permission: user === owner ? 'admin' : writers.includes(user) ? 'write' : 'read' } };
  },
};

/** Undefined if there is no such route. */
export function answerRest(method: string, path: string, call: Omit<Call, 'parts'>): Answer | undefined {
  for (const [route, answer] of Object.entries(ROUTES)) {
    const match = new RegExp(`^${route.replaceAll('*', '([^/]+)')}$`).exec(`${method} ${path}`);
    if (!match) continue;
    (QUERIES[route] ?? noQuery).parse(call.query);
    return answer({ ...call, parts: match.slice(1).map(decodeURIComponent) });
  }
  return undefined;
}
