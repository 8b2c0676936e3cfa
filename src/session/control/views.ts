/* The shapes that scripts see. Each is a pure function of the session's state, live or replayed. */
import * as z from 'zod';
import { childOf, parentOf, ROOT, type Address } from '../../core/address.ts';
import { clockTime } from '../../core/clock-time.ts';
import { errorInfoSchema, type ErrorInfo } from '../../core/errors.ts';
import { agentStateSchema } from '../../core/outcome.ts';
import { NO_USAGE, usageSchema, type Usage } from '../../core/usage.ts';
import { LOCAL } from '../../hosts/host.ts';
import type { AgentFacts, ApprovalFacts } from '../../rollout/agent-facts.ts';
import { flagsOf } from '../../rollout/evidence-facts.ts';
import type { TaskFacts } from '../../rollout/plan-facts.ts';
import type { TaskStatus } from '../../rollout/plan-records.ts';
import type { PullRequestLink } from '../../rollout/pull-request-records.ts';
import type { Ending, RecordOf } from '../../rollout/records.ts';
import type { SessionState } from '../../rollout/state.ts';
import type { Evidence } from '../../core/evidence.ts';
import { attentionOf, evidenceOf, evidenceOfWhole, type Attention } from './attention.ts';

export const agentViewSchema = z.object({
  path: z.string(),
  parent: z.string().nullable(),
  state: agentStateSchema,
  /** True from the moment of the pause, while the agent may still be finishing a step. */
  isPaused: z.boolean(),
  /** The thread that runs the agent, where 0 is the main thread. Null until the agent first runs. */
  thread: z.number().nullable(),
  restarts: z.number(),
  /** Why the agent was last restarted. */
  restartReason: z.string().nullable(),
  usage: usageSchema,
  /** The usage of the agent and all its descendants. */
  subtreeUsage: usageSchema,
  role: z.string(),
  host: z.string(),
  /** The number of unread messages. */
  unread: z.number(),
  /** The user's latest messages to the agent. */
  steering: z.array(z.object({ text: z.string(), read: z.boolean() })),
  model: z.string().nullable(),
  /** What the agent is doing now, in a line. */
  action: z.string().nullable(),
  seconds: z.number(),
  /** What the checks let through, if the agent's task is done. */
  flags: z.array(z.string()).default([]),
  error: errorInfoSchema.nullable(),
});
export type AgentView = z.infer<typeof agentViewSchema>;

export const approvalViewSchema = z.object({
  id: z.string(),
  agent: z.string(),
  tool: z.string(),
  input: z.unknown(),
  action: z.string(),
  reason: z.string(),
  /** For an edit on the local host, where its paths start from. */
  folder: z.string().optional(),
  /** The command prefix that an answer with `always` would allow for good. */
  always: z.string().optional(),
});
export type ApprovalView = z.infer<typeof approvalViewSchema>;

const budgetSchema = z.object({
  limitUsd: z.number(),
  /** What counts against the limit: the sum of the two below. */
  chargedUsd: z.number(),
  /** The cost that providers have reported. */
  spentUsd: z.number().default(0),
  /** The worst case of the requests that are under way, or whose usage was never learned. */
  reservedUsd: z.number().default(0),
});
type Budget = z.infer<typeof budgetSchema>;

const hostViewSchema = z.object({
  name: z.string(),
  /** A host is `idle` until it is called, and again when its session has ended. */
  status: z.enum(['idle', 'up', 'down']),
  /** How often the host's link, or the local host's process, has been lost. */
  restarts: z.number(),
  restartReason: z.string().nullable(),
  /** Why the host is down, and how to fix that. */
  error: z.string().nullable(),
});
export type HostView = z.infer<typeof hostViewSchema>;

export const treeSchema = z.object({
  session: z.string(),
  live: z.boolean(),
  /** Null while the session runs, and if it was killed. */
  status: z.string().nullable(),
  budget: budgetSchema.nullable(),
  agents: z.array(agentViewSchema),
  /** The remote hosts that have been called, and the local one if it has been restarted. */
  hosts: z.array(hostViewSchema),
  /** The requests that are waiting for an answer. */
  approvals: z.array(approvalViewSchema),
});
export type Tree = z.infer<typeof treeSchema>;

export interface TaskView {
  id: string;
  /** The address of the task's agent. */
  path: string;
  title: string;
  status: TaskStatus;
  /** False if the task was ticked before this run, or is not in `--only`. */
  selected: boolean;
  /** Set while the task runs. */
  phase: NonNullable<TaskFacts['phase']> | null;
  /** Null until the task starts. */
  host: string | null;
  attempts: number;
  /** The branch that keeps the task's work, if the work did not merge. */
  branch: string | null;
  /** The task commit, if the work merged. */
  commit: string | null;
  /** Whether the task was accepted with no change to any file. */
  empty: boolean;
  /** False if neither the task nor its plan has a `verify`, or if the task has `verify: none`. */
  gated: boolean;
  /** Describes the task's work, once it is done. */
  summary: string | null;
  /** The worker's last report, or whatever it said after that. */
  lastReport: string | null;
  /** An entry for every check, including those that did not run. Empty until the task starts. */
  evidence: Evidence[];
  error: ErrorInfo | null;
  seconds: number | null;
  usage: Usage;
  /** The state of the task's agent, which says whether it is paused or waits for approval. */
  state: AgentView['state'] | null;
  /** The tasks of any plan that this task runs, and its agent's children that have worktrees. */
  subtasks: TaskView[];
}

export interface Result {
  type: 'result';
  session: string;
  status: Ending['status'];
  /** The answer to a prompt, or how a plan ended. */
  text: string;
  landed: boolean;
  /** The session's pull request, once `pr` has opened one. */
  pullRequest?: PullRequestLink;
  /** Whether `myco resume` has anything left to do. */
  resumable: boolean;
  /** What a person should read, the most urgent first. */
  attention: Attention[];
  tasks: TaskView[];
  /** What `accept` and the last review found about the merged whole. */
  evidence: Evidence[];
  usage: Usage;
  budget: Budget | null;
  /** The calls that needed approval and did not get it. */
  denials: (ApprovalView & { by: 'user' | 'policy' | 'timeout' })[];
  error: ErrorInfo | null;
  /** Set if a hook failed after the last event. */
  warnings?: string[];
}

const MOST_STEERS = 50;
const PHASE_ACTIONS = { setup: 'running setup', work: null, gate: 'running the gate', merge: 'in the merge queue' };

export function treeOf(session: string, state: SessionState, live: boolean, now: number): Tree {
  const agents = [...state.agents.values()].map((agent) => agentView(agent, state, now));
  const approvals = live ? state.pendingApprovals().map(approvalView) : [];
  const hosts = [...state.hosts].map(([name, { status, restarts, error }]): HostView => ({
    name,
    status: status === 'up' && !live ? 'idle' : status,
    restarts: restarts.length,
    restartReason: restarts.at(-1) ?? null,
    error: error ? `${error.message} ${error.hint}`.trimEnd() : null,
  }));
  return { session, live, status: state.ending?.status ?? null, budget: budgetOf(state), agents, hosts, approvals };
}

export function tasksOf(state: SessionState, now: number, ending?: Ending): TaskView[] {
  const top: TaskView[] = [];
  const views = new Map<Address, TaskView>();
  for (const task of state.tasks.values()) {
    const view = taskView(task, state.agents.get(task.address), now, ending);
    let above = parentOf(task.address);
    while (above !== null && !views.has(above)) above = parentOf(above);
    (views.get(above ?? '')?.subtasks ?? top).push(view);
    views.set(task.address, view);
  }
  return top;
}

export function resultOf(session: string, state: SessionState, ending: Ending): Result {
  const { status, text, landed, resumable, error = null } = ending;
  const denials = [...state.approvals.values()].flatMap((approval) => {
    const { allowed, by } = approval.decision ?? {};
    return allowed || by === undefined || by === 'interrupt' ? [] : [{ ...approvalView(approval), by }];
  });
  const { usage } = state;
  const tasks = tasksOf(state, state.lastTime, ending);
  const budget = budgetOf(state);
  const findings = { attention: attentionOf(state), tasks, evidence: evidenceOfWhole(state) };
  const { link } = state.pullRequest;
  const delivery = { landed, ...(link && { pullRequest: link }) };
  return { type: 'result', session, status, text, ...delivery, resumable, ...findings, usage, budget, denials, error };
}

function budgetOf({ terms: { budgetUsd: limitUsd }, agents, spentUsd }: SessionState): Budget | null {
  if (limitUsd === undefined) return null;
  const chargedUsd = Math.max(0, agents.get(ROOT)?.chargedUsd ?? 0);
  // Rounded, since reservations that have been added and taken away again leave a remainder in floating point.
  const reservedUsd = Math.max(0, Number((chargedUsd - spentUsd).toFixed(9)));
  return { limitUsd, chargedUsd, spentUsd, reservedUsd };
}

function taskView(task: TaskFacts, agent: AgentFacts | undefined, now: number, stop: Ending | undefined): TaskView {
  const { started, ending } = task;
  const wasCutOff = stop !== undefined && started !== undefined && !ending;
  return {
    id: task.id,
    path: task.address,
    title: task.title,
    status: wasCutOff && stop.status !== 'paused' ? 'cancelled' : task.status,
    selected: task.open,
    phase: stop ? null : (task.phase ?? null),
    host: started ? (started.host ?? LOCAL) : null,
    attempts: task.earlierAttempts + task.attempts,
    branch: (wasCutOff && task.savedCommit ? started.branch : ending?.branch) ?? null,
    commit: ending?.commit ?? null,
    empty: ending?.empty ?? false,
    gated: task.gated,
    summary: ending?.summary ?? null,
    lastReport: task.reports.lastWords ?? null,
    evidence: evidenceOf(task),
    error: ending?.error ?? null,
    seconds: started ? ((ending?.time ?? now) - started.time) / 1000 : null,
    usage: agent?.subtreeUsage ?? NO_USAGE,
    state: agent ? stateOf(agent, task, stop) : null,
    subtasks: [],
  };
}

export function agentView(agent: AgentFacts, state: SessionState, now: number): AgentView {
  const task = state.tasks.get(agent.address);
  const outage = state.ending ? undefined : outageOf(agent, state);
  const wait = outage && `waiting for ${outage.subject} until ${clockTime(outage.until, now)}`;
  return {
    path: agent.address,
    parent: parentOf(agent.address),
    state: outage && !agent.paused ? 'waiting' : stateOf(agent, task, state.ending),
    isPaused: agent.paused,
    thread: agent.thread,
    restarts: agent.restarts.length,
    restartReason: agent.restarts.at(-1) ?? null,
    usage: agent.usage,
    subtreeUsage: agent.subtreeUsage,
    role: agent.spawned.role,
    host: task?.started?.host ?? agent.host ?? LOCAL,
    unread: agent.unread.length,
    steering: agent.steering.slice(-MOST_STEERS).map(({ text, read }) => ({ text, read })),
    model: agent.model,
    action: state.ending ? null : (wait ?? actionOf(agent, state)),
    seconds: (((agent.outcome && agent.lastEnd?.time) ?? now) - agent.spawned.time) / 1000,
    flags: task?.status === 'done' ? flagsOf(task.checks) : [],
    error: agent.outcome && agent.outcome.status !== 'done' ? agent.outcome.error : null,
  };
}

function stateOf(agent: AgentFacts, task: TaskFacts | undefined, stop: Ending | undefined): AgentView['state'] {
  const { state, paused, outcome } = agent;
  // A stopping session records no end for its agents, so that a resume can continue each of them.
  if (stop && !outcome && task?.status === 'done') return 'done';
  if (stop && !outcome) return stop.status === 'paused' ? 'paused' : 'cancelled';
  // An agent that is paused while it is not working records no new state, so the pause is shown here.
  return paused && ['queued', 'waiting', 'idle'].includes(state) ? 'paused' : state;
}

/** The outage that holds an agent up: that of its model, or for a parked task that of a disk or a host. */
function outageOf(agent: AgentFacts, { outages, tasks, plans }: SessionState): RecordOf<'outage.began'> | undefined {
  if (agent.state === 'think') return outages.get(agent.model ?? '');
  const task = tasks.get(agent.address);
  const waitsForOthers = agent.calls.size > 0 || task?.question !== undefined || plans.has(agent.address);
  if (agent.state !== 'waiting' || !task || waitsForOthers) return undefined;
  return [...outages.values()].find(({ error }) => error.code === 'DiskFull' || error.code === 'HostUnavailable');
}

function actionOf(agent: AgentFacts, state: SessionState): string | null {
  const [call] = agent.calls.values();
  const task = state.tasks.get(agent.address);
  if (call === undefined && isFinishingPlan(agent, state)) return 'checking the merged work';
  if (call !== undefined || !task || agent.outcome) return call?.action ?? null;
  if (task.question) return `asks: ${task.question}`;
  if (task.checks.reviewer && !task.checks.evidence.has('review')) return 'in review';
  if (task.phase) return PHASE_ACTIONS[task.phase];
  const isOpen = (id: string): boolean => state.tasks.get(childOf(parentOf(task.address) ?? '', id))?.status !== 'done';
  return task.after.some(isOpen) ? `after ${task.after.filter(isOpen).join(', ')}` : null;
}

function isFinishingPlan({ address }: AgentFacts, { plans, tasks }: SessionState): boolean {
  const plan = plans.get(address);
  if (!plan || plan.ending) return false;
  return plan.started.tasks.every(({ task }) => tasks.get(task)?.ending ?? !tasks.get(task)?.open);
}

export function approvalView({
  request: { id, agent, tool, input, action, reason, folder, always },
}: ApprovalFacts): ApprovalView {
  return { id, agent, tool, input, action, reason, ...(folder && { folder }), ...(always && { always }) };
}
