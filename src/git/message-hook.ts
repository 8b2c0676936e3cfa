import { endOf, startOf } from '../core/cuts.ts';
import { failure, type ErrorInfo } from '../core/errors.ts';
import type { DiskComplaints } from '../hosts/disk-room.ts';
import type { Git } from './git.ts';

const MESSAGE_HOOK = 'The commit-msg hook';
const LONGEST_HOOK_OUTPUT = 16_000;
const LONGEST_SUBJECT = 72;

/** The Conventional Commits type for a title, chosen by the title's first word. */
const COMMIT_TYPES: [RegExp, string][] = [
  [/^(fix|mend|correct|repair|resolve)/i, 'fix'],
  [/^(add|implement|build|create|support|introduce)/i, 'feat'],
  [/^(document|describe)/i, 'docs'],
  [/^test/i, 'test'],
  [/^(refactor|rename|move|extract)/i, 'refactor'],
];

/** The message as the `commit-msg` hook left it, or the hook's refusal. */
export type HookAnswer = { message: string } | { error: ErrorInfo };

/** Finds a message that the user's `commit-msg` hook accepts. */
export class MessageHook {
  readonly #accepted = new Map<string, HookAnswer>();

  /** `worktree` gives git in a worktree that is set up and that no worker has touched. Undefined if there is no `commit-msg` hook. */
  constructor(
    private readonly worktree: ((signal: AbortSignal) => Promise<Git>) | undefined,
    private readonly diskComplaints: DiskComplaints,
    /** Rewords each message before the hook sees it. */
    private readonly reword = (message: string): string => message,
  ) {}

  /** The first message that the hook accepts, or else the hook's refusal of the first message. */
  async firstAccepted([wanted, ...others]: [string, ...string[]], signal: AbortSignal): Promise<HookAnswer> {
    const first = this.reword(wanted);
    if (!this.worktree) return { message: first };
    let git: Git | undefined;
    let refusal: HookAnswer | undefined;
    for (const message of new Set([first, ...others.map((other) => this.reword(other))])) {
      const result =
        this.#accepted.get(message) ?? (await this.#run((git ??= await this.worktree(signal)), message, signal));
      if ('message' in result) {
        this.#accepted.set(message, result);
        return result;
      }
      refusal ??= result;
    }
    return refusal ?? { message: first };
  }

  async #run(git: Git, message: string, signal: AbortSignal): Promise<HookAnswer> {
    const answer = await runHook(git, message, signal);
    if ('error' in answer) await this.diskComplaints.throwIfBelieved(MESSAGE_HOOK, answer.error.output ?? '', git);
    else this.diskComplaints.passed(MESSAGE_HOOK);
    return answer;
  }
}

/**
 * Variants of a commit message to offer the hook, starting with the message itself. Each keeps the trailers, which are the
 * last of several paragraphs. `examples` are the messages of the worker's own commits, newest first.
 */
export function messageVariants(message: string, examples: string[]): [string, ...string[]] {
  const [title = '', ...rest] = message.trim().split('\n\n');
  const [body, trailers] = [rest.slice(0, -1), rest.slice(-1)];
  const description = title.replace(/^\w/, (letter) => letter.toLowerCase()).replace(/\.$/, '');
  const types = [COMMIT_TYPES.find(([verb]) => verb.test(title))?.[1] ?? 'chore', 'feat'];
  const openings = [
    title,
    ...examples.map((example) => example.trim()),
    ...types.map((type) => startOf(`${type}: ${description}`, LONGEST_SUBJECT).trimEnd()),
  ];
  const wordings = openings.flatMap((opening) => [
    [opening, ...body, ...trailers],
    [opening, ...trailers],
  ]);
  return [message, ...wordings.map((paragraphs) => `${paragraphs.join('\n\n')}\n`)];
}

async function runHook(git: Git, message: string, signal: AbortSignal): Promise<HookAnswer> {
  const script = 'cat > "$1" && git hook run --ignore-missing commit-msg -- "$1" >&2 && cat "$1"';
  const { ok, stdout, output } = await git.shell(script, ['.git/COMMIT_EDITMSG'], { stdin: message, signal });
  if (!ok) return { error: hookRefusal(`${MESSAGE_HOOK} refuses the message of the commit.`, output) };
  // A hook may add to the message, as Gerrit's does, but myco must still find its trailers.
  const trailers = message.match(/^Myco-.*/gm) ?? [];
  return { message: trailers.every((line) => stdout.includes(`${line}\n`)) ? stdout : message };
}

export function hookRefusal(message: string, output: string): ErrorInfo {
  return failure('CommitRejected', message, { output: endOf(output, LONGEST_HOOK_OUTPUT) });
}
