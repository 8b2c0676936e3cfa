import * as z from 'zod';

/**
 * Every error code, with the hint for an error that has none of its own. A code with many causes has no hint.
 * A hint says only what to put right. How to go on is added when a task fails or a session stops.
 */
const DEFAULT_HINTS = {
  UsageInvalid: 'Run `myco --help`.',
  ConfigInvalid: 'Correct the config and run the command again.',
  PlanInvalid: 'Correct the plan; `myco orchestrate --dry-run` checks it without starting anything.',
  RepositoryUnfit: 'Fix the repository, or pass `--isolation none` to work without git.',
  SessionNotFound: 'Start one with `myco orchestrate PLAN` or `myco -p PROMPT`.',
  SessionBusy: '`myco tree` shows it, `myco steer` talks to it, and `myco cancel` stops it.',

  ProviderUnavailable: '',
  RateLimited: 'Try again later, or with fewer `--jobs`.',
  AuthenticationFailed: 'Check the key of the provider.',
  CreditExhausted: 'Add credit with the provider, or choose another `--model`.',
  ModelNotFound: 'Check the model id and the base URL of the provider.',
  RequestRejected: '',
  ContextWindowExceeded: 'Split the work into smaller tasks, or choose a model with a larger window.',

  ModelRefused: 'Reword the task, or choose another `--model`.',
  ReplyIncomplete: 'Raise `max_output_tokens` for this model, or choose another `--model`.',
  OutOfTurns: 'Split the work into smaller tasks, or raise `limits.turns`.',
  WorkerGaveUp: 'Clear what stopped the worker.',
  Looping: 'Read its last calls with `myco logs`, then give it a hint with `-p`, or another `--model`.',
  NeedsAnswer: 'It needs an answer.',
  NothingChanged: 'Answer the worker in the text of the task.',
  BudgetExhausted: 'Give it a larger budget, or split the work, and start it again.',
  AgentCrashed: '`myco.log` in the folder of the session has the details.',

  ToolExecutionFailed: 'Correct the call and try again.',
  PermissionDenied: 'Stay within what is allowed, or change the setting that forbids it.',
  HostUnavailable: 'Check that the host is running and can be reached; `myco doctor HOST` tries it.',

  FleetUnavailable: 'Fix the problem on the machine that the message names.',

  ForgeRefused: 'Check that your token for the forge may read and write the repository and its pull requests.',
  ForgeUnavailable: 'Try again when the forge answers.',

  AgentNotFound: '`myco tree` lists the agents.',
  MailboxFull: 'Wait until its owner has read some, or raise `limits.mailbox`.',
  LimitReached: 'Raise the limit in the config, if the work really needs it.',
  Deadlock: 'One of them has to carry on without the others.',

  GitFailed: 'Fix what git reports.',
  SetupFailed: 'Make the `setup` command pass on a fresh checkout; `copy` brings in ignored files that it needs.',
  GateFailed: 'Read the output of the gate, then refine the task or raise `--attempts`.',
  CheckFailed: 'Read the work on its branch. If the change is wanted, say so in the text of the task.',
  ReviewFailed: 'Read what the reviewer found, then refine the task, or merge its branch by hand.',
  AcceptFailed: 'Read what failed, then add a task that fixes it, or merge the integration branch by hand.',
  CommandFailed: 'Read the output of the command.',
  Interrupted: 'Check what the command did.',
  CommitRejected: 'Fix what git or its hook reports.',
  WorkStranded:
    'A task can change only committed or new files of this repository. Commit what it must change, or do it by hand.',
  MergeConflict: 'Merge the branch of the task by hand, or order the clashing tasks with `after`.',
  ProtectedPathChanged: 'Refine the task, or take the path out of `protect`.',
  TaskTimedOut: 'Raise the `timeout` of the task, or split it.',
  DependencyFailed: 'Fix the task that it waits for. When that is tried again, so is this one.',
  TasksFailed: 'Fix what stopped them.',
  LandingBlocked: 'Merge the integration branch by hand.',

  Cancelled: '`myco tree` shows how far it got.',
  DiskFull: 'Free some space; `myco clean` may help.',
  RolloutUnwritable: 'Free some space, or point MYCO_HOME at a folder that you can write.',
  RolloutUnreadable: 'Restore the file from a backup, or start a new session.',
  Internal: 'This is a fault in myco. Please report it, with `myco.log` from the folder of the session.',
} as const;

export type ErrorCode = keyof typeof DEFAULT_HINTS;

/** A `MycoError` as plain data: the form in which it is recorded and crosses a thread or a pipe. */
export const errorInfoSchema = z.object({
  code: z.enum(Object.keys(DEFAULT_HINTS) as ErrorCode[]),
  message: z.string(),
  hint: z.string(),
  /** What the failing command printed. */
  output: z.string().optional(),
});
export type ErrorInfo = z.infer<typeof errorInfoSchema>;

export interface ErrorDetails {
  hint?: string;
  output?: string;
  cause?: unknown;
}

export class MycoError extends Error {
  override readonly name = 'MycoError';
  readonly code: ErrorCode;
  readonly hint: string;
  readonly output: string | undefined;

  constructor(code: ErrorCode, message: string, { hint, output, cause }: ErrorDetails = {}) {
    super(message, { cause });
    this.code = code;
    this.hint = hint ?? DEFAULT_HINTS[code];
    this.output = output || undefined;
  }

  static fromJSON(info: ErrorInfo): MycoError {
    return new MycoError(info.code, info.message, info);
  }

  /** Converts any thrown value. What is not already a `MycoError` was not expected, so it gets the code `Internal`. */
  static from(thrown: unknown): MycoError {
    return thrown instanceof MycoError ? thrown : new MycoError('Internal', messageOf(thrown), { cause: thrown });
  }

  toJSON(): ErrorInfo {
    const { code, message, hint, output } = this;
    return { code, message, hint, ...(output && { output }) };
  }
}

/** An error that ended a run before it had a session. The class tells it from an error with the same code during a session. */
export class NotStarted extends MycoError {}

/** The error for a model whose key is not set. An editor is told of it in a way of its own. */
export class NoKey extends MycoError {}

/** No model is chosen, though a provider is set up. */
export class NoModel extends MycoError {}

/** No model is chosen, and there is no key that would choose one. */
export class NoModelOrKey extends NoKey {}

/** An expected failure as plain data, to be returned or recorded instead of thrown. */
export function failure(code: ErrorCode, message: string, details?: ErrorDetails): ErrorInfo {
  return new MycoError(code, message, details).toJSON();
}

/** The error of a tool call that failed. The model reads `message`. */
export function toolFailure(message: string): MycoError {
  return new MycoError('ToolExecutionFailed', message);
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The `ENOENT`-style code of an error from the operating system. */
export function errnoOf(thrown: unknown): string | undefined {
  return thrown instanceof Error && 'syscall' in thrown && 'code' in thrown ? String(thrown.code) : undefined;
}

export function isOutOfSpace(thrown: unknown): boolean {
  return ['ENOSPC', 'EDQUOT'].includes(errnoOf(thrown) ?? '');
}

/** The code that Node or a library gave an error, such as `ECONNRESET` or `ERR_INVALID_URL`. */
export function codeOf(thrown: unknown): string | undefined {
  return thrown instanceof Error && 'code' in thrown && typeof thrown.code === 'string' ? thrown.code : undefined;
}

/** Whether an error is a mistake in myco's code. For catching the errors of libraries that have no error class. */
export function isBug(thrown: unknown): boolean {
  if (thrown instanceof MycoError) return thrown.code === 'Internal';
  const cause = rootCause(thrown);
  const isBuiltInError = cause instanceof TypeError || cause instanceof ReferenceError || cause instanceof RangeError;
  // Node reports some bad input, such as a malformed URL, as a TypeError with a code.
  return isBuiltInError && [undefined, 'ERR_INVALID_ARG_TYPE'].includes(codeOf(cause));
}

/** The widest error filter that a `catch` may use. */
export function isNotBug(thrown: unknown): boolean {
  return !isBug(thrown);
}

/** Converts what a host call threw: an operating-system error fails the tool call, and is not reported as myco's bug. */
export function asCallError(thrown: unknown): MycoError {
  if (isOutOfSpace(thrown)) return new MycoError('DiskFull', messageOf(thrown));
  return errnoOf(thrown) ? toolFailure(messageOf(thrown)) : MycoError.from(thrown);
}

/** A schema's validation errors on one line, each after the path of its value. */
export function describeIssues(error: z.ZodError): string {
  return error.issues.map(({ path, message }) => (path.length ? `${path.join('.')}: ${message}` : message)).join('; ');
}

/** Whether an error is from the operating system, is an abort, or is a `MycoError` other than `Internal`. */
export function isExpected(thrown: unknown): boolean {
  if (thrown instanceof MycoError) return !isBug(thrown);
  // No file has a null byte in its name, but Node says so with a TypeError.
  const isNullInPath = codeOf(thrown) === 'ERR_INVALID_ARG_VALUE' && messageOf(thrown).includes('null bytes');
  return errnoOf(thrown) !== undefined || isNullInPath || (thrown instanceof Error && thrown.name === 'AbortError');
}

/** Reports a problem that does not stop the work. */
export type Warn = (message: string) => void;

type ErrorTest = (thrown: unknown) => boolean;

/** Returns the result of `action`, or `fallback` if it throws an error that `isTolerated` accepts. Other errors are rethrown. */
export function orElse<T>(fallback: T, action: () => T, isTolerated: ErrorTest = isExpected): T {
  try {
    return action();
  } catch (error) {
    return fallBackTo(fallback, isTolerated)(error);
  }
}

/** `orElse` for a promise: `.catch(fallBackTo(value))`. */
export function fallBackTo<T>(fallback: T, isTolerated: ErrorTest = isExpected): (thrown: unknown) => T {
  return (thrown) => {
    if (isTolerated(thrown)) return fallback;
    throw thrown;
  };
}

/** The message of an expected failure. Any other error is thrown again. */
export function expectedMessage(thrown: unknown): string {
  return fallBackTo(messageOf(thrown))(thrown);
}

/** The innermost cause of an error. Wrappers such as "Connection error" and "fetch failed" tell the user nothing. */
export function rootCause(thrown: unknown): unknown {
  const inner: unknown = thrown instanceof AggregateError ? thrown.errors[0] : thrown instanceof Error && thrown.cause;
  return inner ? rootCause(inner) : thrown;
}

export const CANCELLED_BY_USER = 'Cancelled by the user.';
