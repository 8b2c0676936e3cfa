import { failure, type ErrorInfo } from '../core/errors.ts';
import type { Git } from './git.ts';

const LONGEST_HOOK_OUTPUT = 16_000;
const LONGEST_SUBJECT = 72;

/** The type of a Conventional Commit, by the word that a title starts with. */
const TYPES: [RegExp, string][] = [
  [/^(fix|mend|correct|repair|resolve)/i, 'fix'],
  [/^(add|implement|build|create|support|introduce)/i, 'feat'],
  [/^(document|describe)/i, 'docs'],
  [/^test/i, 'test'],
  [/^(refactor|rename|move|extract)/i, 'refactor'],
];

/** The message as the hook has left it, or what the hook said against it. */
export type Judged = { message: string } | { error: ErrorInfo };

/** Finds a message that the user's `commit-msg` hook accepts. */
export class MessageHook {
  readonly #verdicts = new Map<string, Judged>();

  /** `worktree` gives the git of one that is set up, and that no worker has touched. It is absent if there is no such hook. */
  constructor(private readonly worktree: ((signal: AbortSignal) => Promise<Git>) | undefined) {}

  /** The first of the messages that passes, or else what the hook said of the first. */
  async firstAccepted([first, ...others]: [string, ...string[]], signal: AbortSignal): Promise<Judged> {
    if (!this.worktree) return { message: first };
    let git: Git | undefined;
    let refusal: Judged | undefined;
    for (const message of new Set([first, ...others])) {
      const verdict =
        this.#verdicts.get(message) ?? (await judge((git ??= await this.worktree(signal)), message, signal));
      if ('message' in verdict) this.#verdicts.set(message, verdict);
      if ('message' in verdict) return verdict;
      refusal ??= verdict;
    }
    return refusal ?? { message: first };
  }
}

/**
 * Ways to word a message of myco's, the nearest to it first. All keep its trailers, which are its last paragraph if it has several.
 * `examples` are the messages of the worker's own commits, the newest first.
 */
export function wordingsOf(message: string, examples: string[]): [string, ...string[]] {
  const [title = '', ...rest] = message.trim().split('\n\n');
  const [body, trailers] = [rest.slice(0, -1), rest.slice(-1)];
  const description = title.replace(/^\w/, (letter) => letter.toLowerCase()).replace(/\.$/, '');
  const types = [TYPES.find(([verb]) => verb.test(title))?.[1] ?? 'chore', 'feat'];
  const openings = [
    title,
    ...examples.map((example) => example.trim()),
    ...types.map((type) => `${type}: ${description}`.slice(0, LONGEST_SUBJECT).trimEnd()),
  ];
  const wordings = openings.flatMap((opening) => [
    [opening, ...body, ...trailers],
    [opening, ...trailers],
  ]);
  return [message, ...wordings.map((paragraphs) => `${paragraphs.join('\n\n')}\n`)];
}

async function judge(git: Git, message: string, signal: AbortSignal): Promise<Judged> {
  const script = 'cat > "$1" && git hook run --ignore-missing commit-msg -- "$1" >&2 && cat "$1"';
  const { ok, stdout, output } = await git.shell(script, ['.git/COMMIT_EDITMSG'], { stdin: message, signal });
  if (!ok) return { error: hookRefusal('The commit-msg hook refuses the message of the commit.', output) };
  // A hook may add to the message, as Gerrit's does, but myco must still find its trailers.
  const trailers = message.match(/^Myco-.*/gm) ?? [];
  return { message: trailers.every((line) => stdout.includes(`${line}\n`)) ? stdout : message };
}

export function hookRefusal(message: string, output: string): ErrorInfo {
  return failure('CommitRejected', message, { output: output.slice(-LONGEST_HOOK_OUTPUT) });
}
