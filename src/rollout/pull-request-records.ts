/* The records about a session's pull request, and the facts that they fold into. */
import * as z from 'zod';
import type { Address } from '../core/address.ts';
import { entry } from './entry.ts';

const repository = { remote: z.string(), repository: z.string() };

/** Where a plan's work goes in place of the user's checkout. It is decided before the run starts. */
export const pullRequestSpecSchema = z.object({
  target: z.object({
    kind: z.enum(['github', 'gitea', 'gitlab', 'other']),
    head: z.object(repository),
    base: z.object({ ...repository, branch: z.string() }),
    site: z.string().optional(),
  }),
  /** The branch of the head's remote that the work is pushed to. */
  branch: z.string(),
  title: z.string(),
});
export type PullRequestSpec = z.infer<typeof pullRequestSpecSchema>;

/** What a task of `myco follow` answers. It is recorded with the task, so that nothing becomes a task twice. */
export const feedbackSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('check'), id: z.string() }),
  z.object({ kind: z.literal('thread'), id: z.string(), comments: z.array(z.string()) }),
  /** The base branch, or the pull request's own, has moved to the commit `id`, which the task merges in. */
  z.object({ kind: z.literal('base'), id: z.string() }),
]);
export type Feedback = z.infer<typeof feedbackSchema>;

const linkSchema = z.object({ url: z.string(), number: z.number().nullable() });
/** With no `number`, the forge has no API that myco uses, and `url` may only be where to open the pull request. */
export type PullRequestLink = z.infer<typeof linkSchema>;

export const pullRequestEntries = [
  /** Written before `commit` is pushed, and so before the pull request is opened or updated. */
  entry('pr.pushing', { commit: z.string() }),
  /** The branch has been pushed, and the pull request says what the session has done. A remote that is a folder has no `link`. */
  entry('pr.published', { link: linkSchema.optional(), isDraft: z.boolean() }),
  /** Written before the reply to the comments that `task` answers. */
  entry('pr.replying', { task: z.string() }),
  entry('pr.replied', { task: z.string() }),
] as const;

export type PullRequestEntry = z.infer<(typeof pullRequestEntries)[number]>;

export interface PullRequestFacts {
  /** Whether any of the work may have reached the remote. */
  mayBePushed?: boolean;
  link?: PullRequestLink;
  /** Whether myco last marked the pull request as a draft. A person may have changed that since. */
  isDraft?: boolean;
  /** The state of each reply, by the task that answers the comments. A reply that is `begun` may or may not have arrived. */
  replies: Map<Address, 'begun' | 'sent'>;
}

export function applyToPullRequest(facts: PullRequestFacts, record: PullRequestEntry): void {
  if (record.type === 'pr.pushing') facts.mayBePushed = true;
  else if (record.type === 'pr.published')
    Object.assign(facts, { mayBePushed: true, link: record.link, isDraft: record.isDraft });
  else facts.replies.set(record.task, record.type === 'pr.replied' ? 'sent' : 'begun');
}
