/* What only GitHub's GraphQL API can tell or do. */
import * as z from 'zod';
import { ForgeRefusal, PAGE_SIZE, type ForgeApi } from './api.ts';

const answerSchema = z.object({ errors: z.array(z.object({ message: z.string() })).optional() }).loose();

/** Sends a GraphQL request as repeatable, since every query and mutation in this file is safe to repeat. */
async function graphql<T>(
  api: ForgeApi,
  body: { query: string; variables?: object },
  dataSchema: z.ZodType<T>,
  signal?: AbortSignal,
): Promise<T> {
  const request = { method: 'POST', path: 'graphql', body, isRepeatable: true } as const;
  const { errors, data } = await api.call(request, answerSchema, signal);
  const parsed = dataSchema.safeParse(data);
  if (!errors?.length && parsed.success) return parsed.data;
  throw new ForgeRefusal(200, `GitHub refused a query: ${errors?.[0]?.message ?? 'its answer has another form.'}`);
}

/** The signed-in login. GraphQL is used because REST's `/user` refuses the token of a workflow or an app. */
export async function viewerLogin(api: ForgeApi, signal?: AbortSignal): Promise<string> {
  const schema = z.object({ viewer: z.object({ login: z.string() }) });
  return (await graphql(api, { query: 'query { viewer { login } }' }, schema, signal)).viewer.login;
}

export async function setDraft(api: ForgeApi, id: string, isDraft: boolean, signal?: AbortSignal): Promise<void> {
  const mutation = isDraft ? 'convertPullRequestToDraft' : 'markPullRequestReadyForReview';
  const query = `mutation($id: ID!) { ${mutation}(input: { pullRequestId: $id }) { clientMutationId } }`;
  await graphql(api, { query, variables: { id } }, z.unknown(), signal);
}

export interface PullRequestAddress {
  repository: string;
  number: number;
}

/** The node id of the first comment of each resolved thread. */
export async function resolvedComments(
  api: ForgeApi,
  pull: PullRequestAddress,
  signal?: AbortSignal,
): Promise<string[]> {
  const comments = z.object({ nodes: z.array(z.object({ id: z.string() })) });
  const schema = z.object({ isResolved: z.boolean(), comments });
  const fields = 'isResolved comments(first: 1) { nodes { id } }';
  const threads = await nodesOf(api, pull, { connection: 'reviewThreads', fields, schema }, signal);
  return threads.flatMap((thread) => (thread.isResolved ? thread.comments.nodes.map(({ id }) => id) : []));
}

/** The reviewers who may push. Anyone who can see the pull request may ask this. */
export async function writingReviewers(
  api: ForgeApi,
  pull: PullRequestAddress,
  signal?: AbortSignal,
): Promise<string[]> {
  const author = z.object({ __typename: z.string(), login: z.string() }).nullable();
  const schema = z.object({ authorCanPushToRepository: z.boolean(), author });
  const fields = 'authorCanPushToRepository author { __typename login }';
  const reviews = await nodesOf(api, pull, { connection: 'reviews', fields, schema }, signal);
  return reviews.flatMap(({ authorCanPushToRepository: canPush, author: user }) =>
    canPush && user?.__typename === 'User' ? user.login : [],
  );
}

async function nodesOf<T>(
  api: ForgeApi,
  { repository, number }: PullRequestAddress,
  { connection, fields, schema }: { connection: string; fields: string; schema: z.ZodType<T> },
  signal?: AbortSignal,
): Promise<T[]> {
  const query = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) {
      page: ${connection}(first: ${PAGE_SIZE}, after: $after) { nodes { ${fields} } pageInfo { hasNextPage endCursor } }
    } }
  }`;
  const pageInfo = z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() });
  const pullRequest = z.object({ page: z.object({ nodes: z.array(schema), pageInfo }) });
  const dataSchema = z.object({ repository: z.object({ pullRequest }) });
  const [owner, name] = repository.split('/');
  const nodes: T[] = [];
  let after: string | null = null;
  do {
    const variables: object = { owner, name, number, after };
    const { page } = (await graphql(api, { query, variables }, dataSchema, signal)).repository.pullRequest;
    nodes.push(...page.nodes);
    after = page.pageInfo.hasNextPage ? page.pageInfo.endCursor : null;
  } while (after);
  return nodes;
}
