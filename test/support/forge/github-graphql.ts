/*
 * The GraphQL of the stand-in for GitHub. It answers only these documents, word for word, each written from GitHub's
 * schema.
 */
import * as z from 'zod';
import type { Discussion, StoredRepository } from './github-state.ts';

const requestSchema = z.strictObject({ query: z.string(), variables: z.unknown().optional() });
const pageVariables = z.strictObject({
  owner: z.string(),
  name: z.string(),
  number: z.int(),
  after: z.string().nullable(),
});

const pageQuery = (connection: string, fields: string) =>
  'query($owner: String!, $name: String!, $number: Int!, $after: String) { repository(owner: $owner, name: $name) { ' +
  `pullRequest(number: $number) { page: ${connection}(first: 100, after: $after) { nodes { ${fields} } ` +
  'pageInfo { hasNextPage endCursor } } } } }';
const mutation = (name: string) => `mutation($id: ID!) { ${name}(input: { pullRequestId: $id }) { clientMutationId } }`;

/** Undefined for a document that it does not know. */
export function answerGraphql(
  body: unknown,
  login: string,
  repositories: Map<string, StoredRepository>,
  pageSize: number,
) {
  const { query, variables } = requestSchema.parse(body);

  function page(nodesOf: (discussion: Discussion, repository: StoredRepository) => object[]) {
    const { owner, name, number, after } = pageVariables.parse(variables);
    const repository = repositories.get(`${owner}/${name}`)!;
    const nodes = nodesOf(repository.discussions.get(number)!, repository);
    const [start, end] = [Number(after), Number(after) + pageSize];
    const pageInfo = { hasNextPage: end < nodes.length, endCursor: nodes.length > 0 ? String(end) : null };
    return { data: { repository: { pullRequest: { page: { nodes: nodes.slice(start, end), pageInfo } } } } };
  }

  function setDraft(name: string, draft: boolean) {
    const { id } = z.strictObject({ id: z.string() }).parse(variables);
    const repository = [...repositories.values()].find(({ pulls }) => pulls.some((pull) => pull.node_id === id))!;
    if (draft && !repository.hasDrafts)
      return {
        data: { [name]: null },
        errors: [{ message: 'Draft pull requests are not supported in this repository.' }],
      };
    repository.pulls.find((pull) => pull.node_id === id)!.draft = draft;
    return { data: { [name]: { clientMutationId: null } } };
  }

  const documents: Record<string, () => object> = {
    'query { viewer { login } }': () => ({ data: { viewer: { login } } }),
    [mutation('convertPullRequestToDraft')]: () => setDraft('convertPullRequestToDraft', true),
    [mutation('markPullRequestReadyForReview')]: () => setDraft('markPullRequestReadyForReview', false),
    [pageQuery('reviewThreads', 'isResolved comments(first: 1) { nodes { id } }')]: () =>
      page(({ lineComments, resolved }) =>
        lineComments
          .filter((comment) => !comment.in_reply_to_id)
          .map(({ id, node_id }) => ({ isResolved: resolved.has(id), comments: { nodes: [{ id: node_id }] } })),
      ),
    [pageQuery('reviews', 'authorCanPushToRepository author { __typename login }')]: () =>
      page(({ reviews }, { writers }) =>
        reviews.map(({ user }) => ({
          authorCanPushToRepository: writers.includes(user.login),
          author: { __typename: user.login.endsWith('[bot]') ? 'Bot' : 'User', login: user.login.replace('[bot]', '') },
        })),
      ),
  };
  return documents[query.replace(/\s+/g, ' ')]?.();
}
