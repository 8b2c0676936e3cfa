/* What myco needs of a forge: the service, such as GitHub or Gitea, that holds a repository's pull requests. */

/** Where a run's pull request goes. It is decided before the run starts, and recorded, so it holds no secret. */
export interface ForgeTarget {
  /** `gitlab` opens a merge request by push options. For `other`, myco only pushes. */
  kind: 'github' | 'gitea' | 'gitlab' | 'other';
  /** The git remote that the branch is pushed to, and its repository as `OWNER/NAME`. */
  head: { remote: string; repository: string };
  /**
   * The branch that the pull request is to merge into. For a fork, its repository is not that of `head`, and if the
   * checkout has no remote for that repository, `remote` is its URL.
   */
  base: { remote: string; repository: string; branch: string };
  /** The address of the forge's site, such as `https://github.com`. Undefined for a remote that is a folder. */
  site?: string;
}

export interface PullRequestText {
  title: string;
  body: string;
  isDraft: boolean;
}

export interface PullRequest {
  number: number;
  url: string;
  state: 'open' | 'merged' | 'closed';
}

export interface FailedCheck {
  /** The same each time that this failure is seen, and different for another commit or another run of the check. */
  id: string;
  name: string;
  summary: string;
  url?: string;
}

export interface ReviewComment {
  /** Unique among all kinds of comment of the pull request. */
  id: string;
  /** The login of its author. */
  author: string;
  text: string;
  url: string;
}

/** A discussion that no one has resolved: comments on a line, or one review's or comment's text about the whole. */
export interface ReviewThread {
  id: string;
  place?: { path: string; line?: number; diffHunk: string };
  /** The oldest first. */
  comments: ReviewComment[];
}

/**
 * A forge with an API. Each call reads all pages, waits out a rate limit, and throws a `MycoError` that names the fix.
 */
export interface Forge {
  /**
   * Throws unless the user is signed in, and can push to the head's repository and open a pull request. Resolves with
   * their login.
   */
  checkAccess(signal?: AbortSignal): Promise<string>;
  /** The repository that `head.repository` is a fork of, as `OWNER/NAME`. */
  forkedFrom(signal?: AbortSignal): Promise<string | undefined>;
  /** The latest pull request from this branch, in any state. */
  findPullRequest(branch: string, signal?: AbortSignal): Promise<PullRequest | undefined>;
  /** Opens a pull request. If one is already open from this branch, resolves with that one. */
  openPullRequest(branch: string, text: PullRequestText, signal?: AbortSignal): Promise<PullRequest>;
  readPullRequest(number: number, signal?: AbortSignal): Promise<PullRequest & PullRequestText>;
  updatePullRequest(number: number, text: Partial<PullRequestText>, signal?: AbortSignal): Promise<void>;

  /** The checks whose latest run on this commit has failed. */
  failedChecks(commit: string, signal?: AbortSignal): Promise<FailedCheck[]>;
  /** The part of a failed check's log that says why it failed. Undefined if the forge gives no log. */
  logOf(check: FailedCheck, signal?: AbortSignal): Promise<string | undefined>;
  openThreads(number: number, signal?: AbortSignal): Promise<ReviewThread[]>;
  /** Whether this user has write access to the base's repository, or is the one signed in and works from a fork. */
  mayWrite(login: string, signal?: AbortSignal): Promise<boolean>;
  /** Adds a comment that `openThreads` then shows, in this thread or as a thread of its own. */
  reply(number: number, thread: ReviewThread, text: string, signal?: AbortSignal): Promise<void>;
}
