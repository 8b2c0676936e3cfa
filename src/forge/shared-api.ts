/* What the APIs of GitHub and Gitea have in common. */
import * as z from 'zod';
import { fallBackTo, MycoError } from '../core/errors.ts';
import { refusedWith, type ForgeApi } from './api.ts';
import type { ForgeTarget, PullRequest, ReviewComment, ReviewThread } from './forge.ts';

/** An author, who is null if the account has been deleted. */
const userSchema = z.object({ login: z.string() }).nullish();
const textSchema = z
  .string()
  .nullish()
  .transform((text) => text ?? '');

const repositorySchema = z.object({
  archived: z.boolean().optional(),
  has_pull_requests: z.boolean().optional(),
  permissions: z.object({ push: z.boolean() }).optional(),
  parent: z.object({ full_name: z.string() }).nullish(),
});

export const pullSchema = z.object({
  number: z.int(),
  html_url: z.string(),
  state: z.enum(['open', 'closed']),
  merged_at: z.string().nullish(),
  title: z.string(),
  body: textSchema,
});

export const commentSchema = z.object({ id: z.number(), user: userSchema, body: textSchema, html_url: z.string() });
export const reviewSchema = commentSchema.extend({ state: z.string() });
export const permissionSchema = z
  .object({ permission: z.string() })
  .transform(({ permission }) => ['write', 'admin', 'owner'].includes(permission));
export const statusSchema = z.object({
  id: z.number(),
  context: z.string(),
  description: textSchema,
  target_url: textSchema,
});

export function pullRequestOf({ number, html_url, state, merged_at }: z.infer<typeof pullSchema>): PullRequest {
  return { number, url: html_url, state: merged_at ? 'merged' : state };
}

/** `kind` keeps ids apart, since each kind of comment is numbered on its own. */
export function reviewCommentOf(kind: string, comment: z.infer<typeof commentSchema>): ReviewComment {
  const { id, user, body, html_url } = comment;
  return { id: `${kind}-${id}`, author: user?.login ?? '', text: body, url: html_url };
}

/** Makes a thread of each comment or review that is about the whole pull request, and not about a line. */
export function threadsOfWhole(kind: string, comments: z.infer<typeof commentSchema>[]): ReviewThread[] {
  return comments
    .filter(({ body }) => body.trim())
    .map((comment) => reviewCommentOf(kind, comment))
    .map((comment) => ({ id: comment.id, comments: [comment] }));
}

/** How a pull request names its branch: with the fork's owner, if it comes from a fork. */
export function headLabel(target: ForgeTarget, branch: string): string {
  return isFromFork(target) ? `${ownerOf(target.head.repository)}:${branch}` : branch;
}

export function isFromFork({ head, base }: ForgeTarget): boolean {
  return head.repository !== base.repository;
}

export function ownerOf(repository: string): string {
  return repository.split('/')[0] ?? '';
}

export async function readRepository(
  api: ForgeApi,
  name: string,
  signal?: AbortSignal,
): Promise<z.infer<typeof repositorySchema>> {
  const repository = await api
    .get(`repos/${name}`, repositorySchema, signal)
    .catch(fallBackTo(undefined, refusedWith(404)));
  if (repository) return repository;
  const hint = "Check the remote's address, and that your token is for this repository.";
  throw new MycoError('ForgeRefused', `The forge has no repository ${name} that you may see.`, { hint });
}

/** Throws unless the base takes pull requests, and `pusher`, if given, may push to the head's repository. */
export async function checkRepositories(
  api: ForgeApi,
  target: ForgeTarget,
  pusher: string | undefined,
  signal?: AbortSignal,
): Promise<void> {
  const [headName, baseName] = [target.head.repository, target.base.repository];
  const head = await readRepository(api, headName, signal);
  const base = baseName === headName ? head : await readRepository(api, baseName, signal);
  if (base.archived || base.has_pull_requests === false) {
    const message = `${baseName} ${base.archived ? 'is archived' : 'has pull requests turned off'}.`;
    throw new MycoError('ForgeRefused', message, { hint: 'Change that in its settings, or run without `--pr`.' });
  }
  if (pusher && head.permissions?.push === false) {
    const hint = 'Fork it, add the fork as a remote, and name that with `--remote`.';
    throw new MycoError('ForgeRefused', `${pusher} may not push to ${headName}.`, { hint });
  }
}

/**
 * Runs `create`. If that fails, a pull request may be open all the same: from before, or because only the answer was
 * lost.
 */
export async function createOrFind(
  create: () => Promise<PullRequest>,
  find: () => Promise<PullRequest | undefined>,
): Promise<PullRequest> {
  try {
    return await create();
  } catch (error) {
    const found = error instanceof MycoError ? await find().catch(fallBackTo(undefined)) : undefined;
    if (found?.state === 'open') return found;
    throw error;
  }
}
