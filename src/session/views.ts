import * as z from 'zod';
import { childOf, parentOf, type Address } from '../core/address.ts';
import { errorInfoSchema, type ErrorInfo } from '../core/errors.ts';
import { agentStateSchema } from '../core/outcome.ts';
import { NO_USAGE, usageSchema, type Usage } from '../core/usage.ts';
import type { EntryOf, TaskStatus } from '../rollout/records.ts';
import type { AgentFacts, ApprovalFacts, SessionState, TaskFacts } from '../rollout/state.ts';

/* The shapes that scripts see. Each is a pure function of the session's state, live or replayed. */

const agentViewSchema = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  state: agentStateSchema,
  /** 0 is the main thread. Null until the agent first runs. */
  thread: z.number().nullable(),
  restarts: z.number(),
  /** Why it was last restarted. */
  restartReason: z.string().nullable(),
  usage: usageSchema,
  /** Its own, and that of all below it. */
  subtreeUsage: usageSchema,
  role: z.string(),
  host: z.string(),
  /** How much mail it has yet to read. */
  unread: z.number(),
  /** What the user has said to it. */
  steering: z.array(z.object({ text: z.string(), read: z.boolean() })),
  model: z.string().nullable(),
  /** What it is doing now, in a line. */
  action: z.string().nullable(),
  seconds: z.number(),
  error: errorInfoSchema.nullable(),
});
export type AgentView = z.infer<typeof agentViewSchema>;

const approvalViewSchema = z.object({
  id: z.string(),
  agent: z.string(),
  tool: z.string(),
  input: z.unknown(),
  action: z.string(),
  reason: z.string(),
});
export type ApprovalView = z.infer<typeof approvalViewSchema>;

export const treeSchema = z.object({
  session: z.string(),
  live: z.boolean(),
  /** Null while it runs, and for one that was killed. */
  status: z.string().nullable(),
  agents: z.array(agentViewSchema),
  /** The hosts that have been restarted. */
  hosts: z.array(z.object({ name: z.string(), restarts: z.number(), restartReason: z.string() })),
  /** The requests that are waiting for an answer. */
  approvals: z.array(approvalViewSchema),
});
export type Tree = z.infer<typeof treeSchema>;

export interface TaskView {
  id: string;
  /** The address of its agent. */
  path: string;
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
  /** The state of its agent, which says whether it is paused or waits for approval. */
  state: AgentView['state'] | null;
  /** The tasks of its plan, and its children that have worktrees. */
  subtasks: TaskView[];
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
  /** The calls that needed approval and did not get it. */
  denials: (ApprovalView & { by: 'user' | 'policy' | 'timeout' })[];
  error: ErrorInfo | null;
}

const PHASE_ACTIONS = { setup: 'running setup', work: null, gate: 'running the gate', merge: 'in the merge queue' };

export function treeOf(session: string, state: SessionState, live: boolean, now: number): Tree {
  const agents = [...state.agents.values()].map((agent) => agentView(agent, state, now));
  const approvals = [...state.approvals.values()].filter(({ decision }) => live && !decision).map(approvalView);
  const hosts = [...state.hostRestarts].map(([name, reasons]) => ({
    name,
    restarts: reasons.length,
    restartReason: reasons.at(-1) ?? '',
  }));
  return { session, live, status: state.ending?.status ?? null, agents, hosts, approvals };
}

export function tasksOf(state: SessionState, now: number): TaskView[] {
  const top: TaskView[] = [];
  const views = new Map<Address, TaskView>();
  for (const task of state.tasks.values()) {
    const view = taskView(task, state.agents.get(task.address), now);
    let above = parentOf(task.address);
    while (above !== null && !views.has(above)) above = parentOf(above);
    (views.get(above ?? '')?.subtasks ?? top).push(view);
    views.set(task.address, view);
  }
  return top;
}

export function resultOf(session: string, state: SessionState, ending: Omit<EntryOf<'session.ended'>, 'type'>): Result {
  const { status, text, landed, error = null } = ending;
  const denials = [...state.approvals.values()].flatMap((approval) => {
    const { allowed, by } = approval.decision ?? {};
    return allowed || by === undefined || by === 'interrupt' ? [] : [{ ...approvalView(approval), by }];
  });
  return {
    type: 'result',
    session,
    status,
    text,
    landed,
    tasks: tasksOf(state, state.lastTime),
    usage: state.usage,
    denials,
    error,
  };
}

function taskView(task: TaskFacts, agent: AgentFacts | undefined, now: number): TaskView {
  return {
    id: task.id,
    path: task.address,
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
    usage: agent?.subtreeUsage ?? NO_USAGE,
    state: agent ? stateOf(agent) : null,
    subtasks: [],
  };
}

function agentView(agent: AgentFacts, state: SessionState, now: number): AgentView {
  return {
    path: agent.address,
    parent: parentOf(agent.address),
    state: stateOf(agent),
    thread: agent.thread,
    restarts: agent.restarts.length,
    restartReason: agent.restarts.at(-1) ?? null,
    usage: agent.usage,
    subtreeUsage: agent.subtreeUsage,
    role: agent.role,
    host: 'local',
    unread: agent.unread.length,
    steering: agent.steering.map(({ text, read }) => ({ text, read })),
    model: agent.model,
    action: actionOf(agent, state),
    seconds: ((agent.endedAt ?? now) - agent.spawnedAt) / 1000,
    error: agent.outcome && agent.outcome.status !== 'done' ? agent.outcome.error : null,
  };
}

/** An agent that was at rest when it was paused will not go on from there, though its machine has not moved. */
function stateOf({ state, paused }: AgentFacts): AgentView['state'] {
  return paused && ['queued', 'waiting', 'idle'].includes(state) ? 'paused' : state;
}

function actionOf(agent: AgentFacts, state: SessionState): string | null {
  const [call] = agent.actions.values();
  const task = state.tasks.get(agent.address);
  if (call !== undefined || !task || agent.outcome) return call ?? null;
  if (task.phase) return PHASE_ACTIONS[task.phase];
  const isOpen = (id: string): boolean => state.tasks.get(childOf(parentOf(task.address) ?? '', id))?.status !== 'done';
  return task.after.some(isOpen) ? `after ${task.after.filter(isOpen).join(', ')}` : null;
}

function approvalView({ request: { id, agent, tool, input, action, reason } }: ApprovalFacts): ApprovalView {
  return { id, agent, tool, input, action, reason };
}
