import * as z from 'zod';
import type { GivenMcpServers } from '../config/given-mcp-servers.ts';
import { describeIssues, MycoError } from '../core/errors.ts';
import { EFFORTS, type Effort } from '../core/messages.ts';
import type { SessionEvent } from './control/events.ts';

/** The working folder and environment. Each defaults to the process's. */
export interface Surroundings {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

export interface SessionOptions extends Surroundings {
  /** The external agent that does the work, such as `claude`. It cannot answer a prompt. */
  agent?: string;
  /** `PROVIDER/ID`; or, beside `agent`, that agent's own name for a model. */
  model?: string;
  effort?: Effort;
  sandbox?: 'auto' | 'on' | 'off';
  /** How many agents may work at once. */
  jobs?: number;
  /** The most that the whole session may spend, in USD. */
  budget?: number;
  /** Whether someone is watching, and so can be asked for approvals. If not, `approvals.unattended` decides. */
  attended?: boolean;
  /** Called in order, for each event once it is on disk. */
  onEvent?: (event: SessionEvent) => void;
  /** Called with a warning that cannot be an event, because the disk is too full to record it or the session has ended. */
  onUnrecorded?: (warning: string) => void;
  /** Stops the run cleanly. Its result then says `cancelled`, and it can be resumed. */
  signal?: AbortSignal;
}

export interface PromptOptions extends SessionOptions {
  prompt: string;
  /** Files, folders and URLs to send with the prompt. */
  attach?: string[];
}

export interface ChatOptions extends SessionOptions {
  /** The id, or an id prefix, of a session to continue. The default is a new session. */
  session?: string;
  /** Servers besides those of the config, for as long as this process runs the chat. They are not recorded. */
  mcpServers?: GivenMcpServers;
  /** Gives the root of a continued chat the tools that the config has now, in place of those that it began with. */
  renewTools?: boolean;
  /** Tells hooks that `/clear` starts this chat. To tell them that it ends one, abort `signal` with the reason `clear`. */
  followsClear?: boolean;
}

export interface DraftOptions extends SessionOptions {
  /** What the plan is to achieve, or the path of a plan whose real dependencies are to be found. */
  goal: string;
  /** A file to create. */
  output?: string;
}

export interface SessionQuery extends Surroundings {
  /** A session id, or a prefix of one. The default is this project's live session, or else its latest. */
  session?: string;
}

/** The agent, model, effort, jobs, budget and sandbox stay as they were unless they are given. */
export interface ResumeOptions extends SessionQuery, SessionOptions {
  /** A message for the root; or, in a session that runs a plan, for each worker that has yet to finish. */
  prompt?: string;
  /** Files, folders and URLs to send with a message for the root. */
  attach?: string[];
  /** Goes on with no budget, as an external agent that reports no cost needs. Tasks keep their own. */
  dropBudget?: boolean;
}

/** `agent`, `model` and `effort` are for the tasks that are retried, and leave the session's as they were. */
export interface RetryOptions extends Omit<ResumeOptions, 'attach'> {
  /** The ids of the tasks to retry. The default is every task that has failed. */
  tasks?: string[];
  /** Starts them from nothing, and not from the work that they left. */
  fresh?: boolean;
}

/** `agent` and `model` are for the tasks that are added, and leave the session's as they were. */
export interface FollowOptions extends SessionQuery, SessionOptions {
  /** Goes on until the pull request is merged or closed. */
  watch?: boolean;
}

export interface ForkOptions extends SessionQuery {
  /** The `seq` of the last record to take. The default is the last of all. */
  at?: number;
  /** The prompt that the fork is going to be resumed with. If the fork could not take a prompt, no fork is made. */
  prompt?: string;
}

export interface PlanQuery extends Surroundings {
  /** The path of the plan. */
  plan: string;
  /** `order` and `verify` override the plan's settings. */
  order?: 'declared' | 'sequential';
  verify?: string;
  /** The ids of the tasks to run. The default is every open task. */
  only?: string[];
  /** Runs open tasks even if git's history shows that they have landed. */
  again?: boolean;
}

export interface PlanOptions extends PlanQuery, SessionOptions {
  /** Overrides the plan's `setup`. */
  setup?: string;
  /** Only rehearses `setup`, the gates and the hooks, with no model. The result is `done`, or `failed` with what is wrong. */
  check?: boolean;
  /** How often a task's work may be rejected. The default is 3. */
  attempts?: number;
  /** Has each task, and then the whole, reviewed: by the named model, or by the worker's. False turns every review off. */
  review?: boolean | string;
  /** Fails work that would only be flagged. */
  strict?: boolean;
  /**
   * Rehearses the plan and has a guessed order checked. Then runs it with `review`, `strict`, a fresh try at the highest
   * effort, waits of 12 hours and the machine kept awake. Other options, the front matter and the config win over these.
   */
  overnight?: boolean;
  /** Called, in place of `onEvent`, for each event of the sessions that `overnight` runs before the plan. */
  onPreparing?: (step: 'rehearsal' | 'order', event: SessionEvent) => void;
  isolation?: 'worktree' | 'none';
  /** The hosts for tasks that name no host. */
  hosts?: string[];
  /** False leaves the work on the integration branch. */
  merge?: boolean;
  /** Pushes the work and opens one pull request, in place of landing. */
  pr?: boolean;
  /** `temporal` runs the plan on a fleet. `signal` then only detaches from the run, which goes on. */
  engine?: 'embedded' | 'temporal';
  /** The git remote that `pr` pushes to; and that a fleet shares, by name or URL, where the default is `origin`. */
  remote?: string;
}

const optionsSchema = z
  .object({
    prompt: z.string().trim().min(1, 'it is empty'),
    goal: z.string().trim().min(1, 'it is empty'),
    output: z.string().min(1),
    plan: z.string().min(1),
    agent: z.string().min(1),
    model: z.string(),
    effort: z.enum(EFFORTS),
    jobs: z.int().positive(),
    attempts: z.int().positive(),
    check: z.boolean(),
    review: z.union([z.boolean(), z.string().min(1)]),
    strict: z.boolean(),
    overnight: z.boolean(),
    pr: z.boolean(),
    watch: z.boolean(),
    fresh: z.boolean(),
    tasks: z.array(z.string().min(1)),
    budget: z.number().positive(),
    at: z.int().positive(),
    again: z.boolean(),
    order: z.enum(['declared', 'sequential']),
    isolation: z.enum(['worktree', 'none']),
    engine: z.enum(['embedded', 'temporal']),
    remote: z.string().regex(/^[^-]/, 'it must be a name or a URL'),
    hosts: z.array(z.string()).min(1, 'it names no host'),
    attach: z.array(z.string().min(1)),
    only: z.array(z.string()).min(1, 'it names no task'),
  })
  .partial();

/** Checks the options at run time, for callers in plain JavaScript. */
export function checkOptions(options: PlanOptions | DraftOptions | ResumeOptions | ForkOptions): void {
  const { error } = optionsSchema.safeParse(options);
  if (error) throw new MycoError('UsageInvalid', `${describeIssues(error)}.`);
  if ('pr' in options && options.pr && options.merge === false)
    throw new MycoError('UsageInvalid', '--pr pushes the work, and --no-merge leaves it here.', {
      hint: 'Leave out one of them. Neither changes your branch.',
    });
}
