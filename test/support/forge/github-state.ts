/* What the stand-in for GitHub remembers. Its fields are named as in GitHub's API. */
import { spawnSync } from 'node:child_process';

export const SITE = 'http://github.localhost';

export interface Remark {
  id: number;
  user: { login: string };
  body: string;
  html_url: string;
}

export interface LineRemark extends Remark {
  node_id: string;
  pull_request_review_id: number;
  in_reply_to_id?: number;
  path: string;
  /** Null once the comment is outdated. */
  line: number | null;
  side: 'RIGHT';
  diff_hunk: string;
}

export interface StoredPull {
  number: number;
  node_id: string;
  html_url: string;
  title: string;
  body: string | null;
  draft: boolean;
  state: 'open' | 'closed';
  merged_at: string | null;
  head: { label: string; ref: string };
  base: { ref: string };
}

export interface Discussion {
  comments: Remark[];
  reviews: (Remark & { state: string })[];
  lineComments: LineRemark[];
  resolved: Set<number>;
}

export interface CheckRun {
  id: number;
  head_sha: string;
  name: string;
  status: 'in_progress' | 'completed';
  conclusion: string | null;
  html_url: string;
  output: { title: string | null; summary: string | null; text: string | null };
  app: { slug: string };
}

export class StoredRepository {
  readonly pulls: StoredPull[] = [];
  readonly discussions = new Map<number, Discussion>();
  readonly statuses: {
    id: number;
    sha: string;
    context: string;
    state: string;
    description: string | null;
    target_url: null;
  }[] = [];
  readonly checkRuns: CheckRun[] = [];
  readonly logs = new Map<number, string>();
  readonly forks: StoredRepository[] = [];
  hasDrafts = true;
  #lastId = 1000;

  constructor(
    readonly name: string,
    readonly folder: string,
    readonly writers: string[],
    readonly parent?: StoredRepository,
  ) {}

  get owner(): string {
    return this.name.split('/')[0]!;
  }

  nextId(): number {
    return ++this.#lastId;
  }

  /** The commit of a branch, or '' if there is no such branch. */
  tipOf(branch: string): string {
    const args = ['rev-parse', '--verify', '--quiet', `refs/heads/${branch}`];
    return spawnSync('git', args, { cwd: this.folder, encoding: 'utf8' }).stdout.trim();
  }

  /** The repository, this one or a fork, that a label such as `OWNER:BRANCH` means. */
  sourceOf(label: string): StoredRepository | undefined {
    return [this, ...this.forks].find(({ owner }) => label.startsWith(`${owner}:`));
  }

  remark(number: number, login: string, body: string): Remark {
    const id = this.nextId();
    return { id, user: { login }, body, html_url: `${SITE}/${this.name}/pull/${number}#comment-${id}` };
  }

  /** Each comment on a line belongs to a review, even a reply. */
  addLineComment(
    number: number,
    login: string,
    body: string,
    place: Pick<LineRemark, 'path' | 'line' | 'in_reply_to_id'>,
    state = 'COMMENTED',
  ): LineRemark {
    const { reviews, lineComments } = this.discussions.get(number)!;
    const review = { ...this.remark(number, login, ''), state };
    const remark = this.remark(number, login, body);
    const about = { node_id: `PRRC_${remark.id}`, pull_request_review_id: review.id, side: 'RIGHT' as const };
    const comment = { ...remark, ...about, ...place, diff_hunk: `@@ -0,0 +1,${place.line ?? 1} @@` };
    reviews.push(review);
    lineComments.push(comment);
    return comment;
  }
}

/** An answer other than success. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly detail?: string,
  ) {
    super(message);
  }
}
