/* What a test can do on a forge, as the people and the CI of a team. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** `owner` owns each repository, `dev` and `colleague` may write to it, and `stranger` may only read it. */
export const USERS = ['owner', 'dev', 'colleague', 'stranger'] as const;
export type User = (typeof USERS)[number];

export interface TestForge {
  /** A new, empty repository. */
  repository(): Promise<TestRepository>;
  stop(): Promise<void>;
}

export interface SeenPullRequest {
  number: number;
  url: string;
  /** Without a draft's prefix. */
  title: string;
  body: string;
  isDraft: boolean;
  state: 'open' | 'merged' | 'closed';
  /** `OWNER:BRANCH`. */
  head: string;
  base: string;
}

export interface SeenComment {
  author: string;
  text: string;
  path?: string;
  line?: number;
}

export interface CheckResult {
  name: string;
  state: 'pending' | 'success' | 'failure';
  description?: string;
  /**
   * Makes it a job of Actions. On Gitea, that takes a commit with the files of `WORKFLOW`, which also names the job.
   */
  log?: string;
}

export const WORKFLOW = {
  '.gitea/workflows/ci.yml':
    'name: ci\non: pull_request\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: npm test\n',
};

export interface TestRepository {
  /** `OWNER/NAME`. */
  name: string;
  /** The bare repository, for a test to read. */
  folder: string;
  /** What a `config.toml` needs for this forge. */
  config: string;
  /** The variable of `env` that holds the token. */
  tokenVariable: string;
  /** The variables that sign a user in, `dev` by default. */
  env(user?: User): Record<string, string>;
  /** Adds it to a checkout as a remote, `origin` by default. */
  connect(checkout: string, remote?: string): Promise<void>;
  /** Pushes from any checkout as the repository's owner, and waits until the forge knows. */
  push(checkout: string, from: string, branch?: string): Promise<void>;
  fork(user: User): Promise<TestRepository>;

  pullRequests(): Promise<SeenPullRequest[]>;
  /** The comments on lines and then those on the whole, each the oldest first. */
  comments(number: number): Promise<SeenComment[]>;
  setCheck(commit: string, result: CheckResult): Promise<void>;
  comment(number: number, user: User, text: string): Promise<void>;
  /** Resolves with the comment's id. */
  commentOnLine(number: number, user: User, comment: { path: string; line: number; text: string }): Promise<number>;
  resolve(number: number, commentId: number): Promise<void>;
  /** A pending review has a comment with the same text on line 1 of `path`. */
  review(number: number, user: User, review: { verdict: Verdict; text: string; path?: string }): Promise<void>;
  merge(number: number): Promise<void>;
  close(number: number): Promise<void>;
}

export type Verdict = 'approve' | 'request-changes' | 'dismissed' | 'pending';

/** Runs git with none of the machine's config. It does not block, since a forge may be served by this process. */
export async function runGit(folder: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  const identity = ['-c', 'user.name=Someone', '-c', 'user.email=someone@example.invalid'];
  const options = { cwd: folder, env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', ...env } };
  return (await promisify(execFile)('git', [...identity, ...args], options)).stdout.trim();
}
