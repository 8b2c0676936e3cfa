import * as z from 'zod';
import { parentOf } from '../core/address.ts';
import { errorInfoSchema, type ErrorInfo } from '../core/errors.ts';
import { agentStateSchema } from '../core/outcome.ts';
import { NO_USAGE, usageSchema, type Usage } from '../core/usage.ts';
import type { EntryOf, TaskStatus } from '../rollout/records.ts';
import type { AgentFacts, SessionState, TaskFacts } from '../rollout/state.ts';

/* The shapes that scripts see. Each is a pure function of the session's state, live or replayed. */

const agentViewSchema = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  state: agentStateSchema,
  /** 0 is the main thread. Null until the agent first runs. */
  thread: z.number().nullable(),
  restarts: z.number(),
  usage: usageSchema,
  role: z.string(),
  model: z.string().nullable(),
  /** What it is doing now, in a line. */
  action: z.string().nullable(),
  seconds: z.number(),
  error: errorInfoSchema.nullable(),
});
export type AgentView = z.infer<typeof agentViewSchema>;

export const treeSchema = z.object({
  session: z.string(),
  live: z.boolean(),
  /** Null while it runs, and for one that was killed. */
  status: z.string().nullable(),
  agents: z.array(agentViewSchema),
  approvals: z.array(z.never()),
});
export type Tree = z.infer<typeof treeSchema>;

export interface TaskView {
  id: string;
  title: string;
  status: TaskStatus;
  /** Whether this run set out to do it: false if it was ticked before, or is not in `--only`. */
  selected: boolean;
  /** Set while it runs. */
  phase: NonNullable<TaskFacts['phase']> | null;
  attempts: number;
  /** The branch that keeps its work, if that did not merge. */
  branch: string | null;
  /** The commit that marks it, if it did. */
  commit: string | null;
  /** Whether it was accepted with no change to any file. */
  empty: boolean;
  summary: string | null;
  error: ErrorInfo | null;
  seconds: number | null;
  usage: Usage;
}

export interface Result {
  type: 'result';
  session: string;
  status: EntryOf<'session.ended'>['status'];
  /** The answer to a prompt, or how a plan ended. */
  text: string;
  landed: boolean;
  tasks: TaskView[];
  usage: Usage;
  error: ErrorInfo | null;
}

const PHASE_ACTIONS = { setup: 'running setup', work: null, gate: 'running the gate', merge: 'in the merge queue' };

export function treeOf(session: string, state: SessionState, live: boolean, now: number): Tree {
  const agents = [...state.agents.values()].map((agent) => agentView(agent, state.tasks.get(agent.address), now));
  return { session, live, status: state.ending?.status ?? null, agents, approvals: [] };
}

export function tasksOf(state: SessionState, now: number): TaskView[] {
  return [...state.tasks.values()].map((task) => ({
    id: task.id,
    title: task.title,
    status: task.status,
    selected: task.open,
    phase: task.phase ?? null,
    attempts: task.attempts,
    branch: task.branch ?? null,
    commit: task.commit ?? null,
    empty: task.empty ?? false,
    summary: task.summary ?? null,
    error: task.error ?? null,
    seconds: task.startedAt === undefined ? null : ((task.endedAt ?? now) - task.startedAt) / 1000,
    usage: state.agents.get(task.address)?.usage ?? NO_USAGE,
  }));
}

export function resultOf(session: string, state: SessionState, ending: Omit<EntryOf<'session.ended'>, 'type'>): Result {
  const { status, text, landed, error = null } = ending;
  return {
    type: 'result',
    session,
    status,
    text,
    landed,
    tasks: tasksOf(state, state.lastTime),
    usage: state.usage,
    error,
  };
}

function agentView(agent: AgentFacts, task: TaskFacts | undefined, now: number): AgentView {
  // Until its work is accepted, a worker that has reported is only between assignments.
  const underReview = task?.phase !== undefined && agent.state === 'done';
  const [call] = agent.actions.values();
  return {
    path: agent.address,
    parent: parentOf(agent.address),
    state: underReview ? 'idle' : agent.state,
    thread: agent.thread,
    restarts: 0,
    usage: agent.usage,
    role: agent.role,
    model: agent.model,
    action: call ?? (task?.phase ? PHASE_ACTIONS[task.phase] : null),
    seconds: ((underReview ? now : (agent.endedAt ?? now)) - agent.spawnedAt) / 1000,
    error: agent.outcome && agent.outcome.status !== 'done' ? agent.outcome.error : null,
  };
}
