import { MycoError } from '../core/errors.ts';
import type { Git, GitResult } from './git.ts';

/** Stops git and ssh from prompting. Otherwise the check before a run could pass with a prompt that no one answers at the final push. */
const NO_PROMPTS = { GIT_TERMINAL_PROMPT: '0', GCM_INTERACTIVE: 'never', SSH_ASKPASS_REQUIRE: 'force' };
/** Overrides the settings with which a push or a fetch would carry more than the one branch. */
const ONLY_THE_BRANCH = {
  push: ['--no-follow-tags', '--recurse-submodules=no'],
  fetch: ['--no-tags', '--no-recurse-submodules', '--no-write-fetch-head', '--no-auto-maintenance'],
};

/** How curl and ssh say that a remote is down. Each pattern includes the surrounding words, so that a hook's output does not match. */
const SIGNS_OF_OUTAGE = [
  /': (?:Could not resolve|Failed to connect|Empty reply|Recv failure|Send failure|(?:Operation|Connection) timed out)/,
  /': The requested URL returned error: (?:429|5\d\d)/,
  /RPC failed; (?:HTTP (?:429|5\d\d)|curl \d)/,
  /^(?:ssh: (?:connect to host|Could not resolve)|kex_exchange_identification:|Connection (?:closed|reset) by)/m,
];

export function showsOutage(gitOutput: string): boolean {
  return SIGNS_OF_OUTAGE.some((sign) => sign.test(gitOutput));
}

/** One branch of a remote, reached with the user's own git and credentials. It is never forced. */
export class RemoteBranch {
  readonly #git: Git;

  constructor(
    git: Git,
    /** A name or a URL. */
    readonly remote: string,
    readonly name: string,
    /** Which of the remote's addresses has the branch. The two differ if it fetches from a project and pushes to a fork. */
    private readonly address: 'fetch' | 'push',
  ) {
    this.#git = git.with(NO_PROMPTS);
  }

  get label(): string {
    return `${this.remote}/${this.name}`;
  }

  /** Fetches the branch, and resolves with its commit, or with undefined if the remote has no such branch. */
  async fetch(signal?: AbortSignal): Promise<string | undefined> {
    const [ref, source] = [`refs/heads/${this.name}`, await this.#source()];
    const tracking = /[:\\]|^[./]/.test(this.remote) ? `refs/myco-base/${this.name}` : `refs/remotes/${this.label}`;
    const listed = await this.#git.attempt(['ls-remote', '--', source, ref], { signal });
    if (!listed.ok) throw this.#failure('reach', listed);
    const rows = listed.stdout.split('\n').map((row) => row.split('\t'));
    const [commit] = rows.find(([, name]) => name === ref) ?? [];
    const tracked = (): Promise<string | undefined> => this.#git.query(['rev-parse', '--verify', '--quiet', tracking]);
    if (!commit || commit === (await tracked())) return commit;
    const fetch = ['fetch', '--quiet', ...ONLY_THE_BRANCH.fetch, '--', source, `+${ref}:${tracking}`];
    const fetched = await this.#git.attempt(fetch, { signal });
    if (!fetched.ok) throw this.#failure('fetch', fetched);
    return tracked();
  }

  /** Fast-forwards the branch to `commit`, and resolves with what the remote said. */
  async push(commit: string, flags: string[], signal: AbortSignal): Promise<string> {
    return (await this.#push(commit, flags, signal)).output;
  }

  /** Throws if the remote would not let the user push. It changes nothing, and runs no hook. */
  async checkAccess(signal?: AbortSignal): Promise<void> {
    await this.#push('HEAD', ['--dry-run', '--no-verify'], signal);
  }

  async #source(): Promise<string> {
    if (this.address === 'fetch') return this.remote;
    const urlOf = (...flags: string[]): Promise<string | undefined> =>
      this.#git.query(['remote', 'get-url', ...flags, '--', this.remote]);
    const [fetchUrl, pushUrl] = await Promise.all([urlOf(), urlOf('--push')]);
    return pushUrl && pushUrl !== fetchUrl ? pushUrl : this.remote;
  }

  async #push(commit: string, flags: string[], signal: AbortSignal | undefined): Promise<GitResult> {
    const push = ['push', ...ONLY_THE_BRANCH.push, ...flags, '--', this.remote, `${commit}:refs/heads/${this.name}`];
    const result = await this.#git.attempt(push, { signal });
    if (!result.ok) throw this.#failure('push to', result);
    return result;
  }

  #failure(verb: string, { output }: GitResult): MycoError {
    const message = `git could not ${verb} ${this.label}.`;
    if (showsOutage(output)) return new MycoError('ForgeUnavailable', message, { output });
    const hint = `Check that \`git push ${this.remote}\` works here without asking for a password.`;
    return new MycoError('GitFailed', message, { hint, output });
  }
}
