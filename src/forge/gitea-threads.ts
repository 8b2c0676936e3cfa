/* Builds review threads for Gitea, whose API has none. The comments on one line of one file are one thread, as on Gitea's pages. */
import * as z from 'zod';
import { PAGE_SIZE, type ForgeApi } from './api.ts';
import type { ReviewThread } from './forge.ts';
import { commentSchema, reviewCommentOf, reviewSchema, threadsOfWhole } from './shared-api.ts';

/** The states of the reviews whose text may ask for a change. An approval's text does not. */
const REVIEWS_THAT_ASK = ['COMMENT', 'REQUEST_CHANGES'];

const giteaReviewSchema = reviewSchema.extend({ dismissed: z.boolean(), comments_count: z.int() });
const lineCommentSchema = commentSchema.extend({
  path: z.string(),
  diff_hunk: z.string(),
  /** The line in the new file, or 0. */
  position: z.int(),
  /** The line in the old file, or 0. */
  original_position: z.int(),
  resolver: z.object({}).nullish(),
});
type LineComment = z.infer<typeof lineCommentSchema>;

interface Pull {
  /** The path of its repository in the API. */
  base: string;
  number: number;
}

export async function giteaThreads(api: ForgeApi, pull: Pull, signal?: AbortSignal): Promise<ReviewThread[]> {
  const { base, number } = pull;
  const reviews = (await reviewsOf(api, pull, signal)).filter(({ state }) => state !== 'PENDING');
  const unresolved: LineComment[] = [];
  for (const { id } of reviews.filter((review) => review.comments_count > 0)) {
    const comments = await api.get(
      `${base}/pulls/${number}/reviews/${id}/comments`,
      z.array(lineCommentSchema),
      signal,
    );
    // Resolving marks only the first comment of a review's conversation.
    const resolved = comments.filter(({ resolver }) => resolver).map(threadIdOf);
    unresolved.push(...comments.filter((comment) => !resolved.includes(threadIdOf(comment))));
  }
  const threads = new Map<string, ReviewThread>();
  for (const comment of unresolved.toSorted((a, b) => a.id - b.id)) {
    const id = threadIdOf(comment);
    const place = { path: comment.path, line: comment.position || undefined, diffHunk: comment.diff_hunk };
    const thread = threads.get(id) ?? { id, place, comments: [] };
    thread.comments.push(reviewCommentOf('line', comment));
    threads.set(id, thread);
  }
  const asking = reviews.filter(({ state, dismissed }) => REVIEWS_THAT_ASK.includes(state) && !dismissed);
  const onWhole = await api.get(`${base}/issues/${number}/comments`, z.array(commentSchema), signal);
  return [...threads.values(), ...threadsOfWhole('review', asking), ...threadsOfWhole('comment', onWhole)];
}

/** A reply on a line is a review with one comment, on the same line. */
export async function replyOnGitea(
  api: ForgeApi,
  pull: Pull,
  { id, place }: ReviewThread,
  text: string,
  signal?: AbortSignal,
): Promise<void> {
  const post = async (path: string, body: object): Promise<void> => {
    await api.send({ method: 'POST', path: `${pull.base}/${path}`, body }, signal);
  };
  // Use a plain comment if the user has a pending review, since posting a review would submit that one too.
  if (!place || (await reviewsOf(api, pull, signal)).some(({ state }) => state === 'PENDING'))
    return post(`issues/${pull.number}/comments`, { body: text });
  const [, newLine, oldLine] = id.split(':');
  const comment = { path: place.path, body: text, new_position: Number(newLine), old_position: Number(oldLine) };
  return post(`pulls/${pull.number}/reviews`, { event: 'COMMENT', comments: [comment] });
}

function reviewsOf(
  api: ForgeApi,
  { base, number }: Pull,
  signal?: AbortSignal,
): Promise<z.infer<typeof giteaReviewSchema>[]> {
  return api.list(`${base}/pulls/${number}/reviews?limit=${PAGE_SIZE}`, z.array(giteaReviewSchema), signal);
}

function threadIdOf({ path, position, original_position }: LineComment): string {
  return `line:${position}:${original_position}:${path}`;
}
