import * as z from 'zod';
import { describeIssues, MycoError } from '../core/errors.ts';
import { EFFORTS, type Effort } from '../core/messages.ts';
import type { RolloutRecord } from '../rollout/records.ts';

export interface Surroundings {
  /** The default is the process's. */
  cwd?: string;
  /** The default is the process's. */
  env?: NodeJS.ProcessEnv;
}

/** Something that happened in a session: one record of its rollout. */
export type SessionEvent = Exclude<RolloutRecord, { type: 'prefix' }>;

export interface SessionOptions extends Surroundings {
  /** `PROVIDER/ID`. */
  model?: string;
  effort?: Effort;
  sandbox?: 'auto' | 'on' | 'off';
  /** How many agents may work at once. */
  jobs?: number;
  /** Whether someone is watching, and so can be asked for approvals. If not, `approvals.unattended` decides. */
  attended?: boolean;
  /** Called in order, for each event once it is on disk. */
  onEvent?: (event: SessionEvent) => void;
  /** Stops the run cleanly. Its result then says `cancelled`. */
  signal?: AbortSignal;
}

export interface PromptOptions extends SessionOptions {
  prompt: string;
}

export interface PlanQuery extends Surroundings {
  /** The path of the plan. */
  plan: string;
  order?: 'declared' | 'sequential';
  /** The ids of the tasks to run. The default is every open one. */
  only?: string[];
}

export interface PlanOptions extends PlanQuery, SessionOptions {
  /** These replace the plan's own. */
  setup?: string;
  verify?: string;
  /** How often a task's work may be refused. The default is 3. */
  attempts?: number;
  isolation?: 'worktree' | 'none';
  /** False leaves the work on the integration branch. */
  merge?: boolean;
}

const optionsSchema = z
  .object({
    prompt: z.string().trim().min(1, 'it is empty'),
    plan: z.string().min(1),
    model: z.string(),
    effort: z.enum(EFFORTS),
    jobs: z.int().positive(),
    attempts: z.int().positive(),
    order: z.enum(['declared', 'sequential']),
    isolation: z.enum(['worktree', 'none']),
    only: z.array(z.string()).min(1, 'it names no task'),
  })
  .partial();

/** A caller in plain JavaScript has no compiler to do this. */
export function checkOptions(options: PromptOptions | PlanOptions): void {
  const { error } = optionsSchema.safeParse(options);
  if (error) throw new MycoError('UsageInvalid', `${describeIssues(error)}.`);
}
