import { existsSync } from 'node:fs';
import { locate } from '../config/locations.ts';
import { parentOf, type Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { Usage } from '../core/usage.ts';
import { readHeader } from '../rollout/header-and-ending.ts';
import { known } from '../rollout/facts-helpers.ts';
import type { PullRequestLink } from '../rollout/pull-request-records.ts';
import type { Ending } from '../rollout/records.ts';
import { isLive } from '../session/control/socket.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { findSessionRef } from '../session/store.ts';
import type { RemoteControl } from '../session/control/handle.ts';
import type { SessionQuery } from '../session/options.ts';
import { tasksOf, type TaskView } from '../session/control/views.ts';
import { plannedTasksOf } from './planned-tasks.ts';
import { readSessionHistory, type CheckReport, type SessionHistory, type RejectionReport } from './session-history.ts';
import { criticalPathOf, type Step } from './critical-path.ts';
import { readDiffstats, type Diffstat } from './diffstats.ts';
import type { Git } from '../git/git.ts';
import { gitWithoutHost } from '../git/in-process-git.ts';
import { secondsBetween } from './running-time.ts';
import type { ActivitySpan } from './timeline.ts';
import type { Evidence } from '../core/evidence.ts';
import { attentionOf, evidenceOfWhole, type Attention } from '../session/control/attention.ts';

export interface TaskReport extends Omit<TaskView, 'state' | 'subtasks'> {
  /** Null if none of the task's work was committed, or git no longer has the commits. */
  diffstat: Diffstat | null;
  /** Each rejection of the task's work. Conflicts and challenges are included, though they use no attempt. */
  setbacks: RejectionReport[];
  subtasks: TaskReport[];
}

export interface AgentReport {
  path: Address;
  parent: Address | null;
  role: string;
  model: string | null;
  turns: number;
  /** The agent's own usage, without its children's. */
  usage: Usage;
  spans: ActivitySpan[];
}

/** A session's report. Every time but `startedAt` is in seconds of running time, which leaves out the time that it was stopped. */
export interface Report {
  session: string;
  title: string;
  status: 'live' | 'killed' | Ending['status'];
  /** The answer to a prompt, or how a plan ended. */
  text: string;
  error: ErrorInfo | null;
  landed: boolean;
  /** The session's pull request, once `pr` has opened one. */
  pullRequest?: PullRequestLink;
  forkOf: string | null;
  /** Milliseconds since the epoch. */
  startedAt: number;
  seconds: number;
  /** The time of each resume. */
  resumes: number[];
  usage: Usage;
  /** What a person should read, the most urgent first. */
  attention: Attention[];
  tasks: TaskReport[];
  /** What `accept` and the last review found about the merged whole. */
  evidence: Evidence[];
  /** In tree order: each agent is followed by its descendants. */
  agents: AgentReport[];
  checks: CheckReport[];
  criticalPath: Step[];
}

export async function reportSession(
  { cwd = process.cwd(), env = process.env, session }: SessionQuery = {},
  remote?: RemoteControl,
): Promise<Report> {
  const locations = locate(cwd, env);
  const { id, folder } = await findSessionRef(locations, session);
  // Liveness is checked before the rollout is read, so that a session which ends meanwhile is not taken for a killed one.
  const wasLive = (await isLive(folder)) || (await isLiveOnFleet({ id, folder }, remote));
  const history = await readSessionHistory(folder, wasLive);
  const { header, state, seconds, resumes, checks } = history;
  // If the session's project folder is gone, it may have been moved to the current one.
  const git = gitWithoutHost(existsSync(header.project) ? header.project : locations.project, env);
  const { status = wasLive ? 'live' : 'killed', text = '', error = null, landed = false } = state.ending ?? {};
  return {
    session: id,
    title: header.title,
    status,
    text,
    error,
    landed,
    ...(state.pullRequest.link && { pullRequest: state.pullRequest.link }),
    forkOf: header.forkOf?.session ?? null,
    startedAt: header.time,
    seconds,
    resumes,
    usage: state.usage,
    attention: attentionOf(state),
    tasks: await taskReports(history, git),
    evidence: evidenceOfWhole(state),
    agents: agentReports(history),
    checks,
    criticalPath: criticalPathOf(history),
  };
}

/** Whether the session is a fleet run that is still going. Asking the fleet also brings the local rollout up to date. */
async function isLiveOnFleet(ref: SessionRef, remote: RemoteControl | undefined): Promise<boolean> {
  return Boolean(readHeader(ref.folder)?.fleet && (await remote?.(ref, (control) => control.tree()))?.live);
}

async function taskReports({ state, lanes, rejections, seconds }: SessionHistory, git: Git): Promise<TaskReport[]> {
  const planned = plannedTasksOf(state);
  const diffstats = await readDiffstats(git, [...state.tasks.values()], planned);
  const reportOn = ({ state: _state, subtasks, ...view }: TaskView): TaskReport => {
    const { start, end = seconds } = lanes.get(view.path) ?? {};
    const diffstat = diffstats.get(view.path) ?? null;
    return {
      ...view,
      seconds: start === undefined ? null : secondsBetween(start, end),
      empty: view.empty || (view.status === 'done' && diffstat?.files === 0),
      diffstat,
      setbacks: rejections.get(view.path) ?? [],
      subtasks: subtasks.map(reportOn),
    };
  };
  return tasksOf(state, state.lastTime, state.ending).map(reportOn);
}

function agentReports({ state, lanes }: SessionHistory): AgentReport[] {
  const byParent = new Map<Address | null, AgentReport[]>();
  for (const { address: path, spawned, model, turns, usage } of state.agents.values()) {
    const [parent, { spans }] = [parentOf(path), known(lanes, path)];
    const siblings = byParent.get(parent) ?? [];
    siblings.push({ path, parent, role: spawned.role, model, turns: turns.total, usage, spans });
    byParent.set(parent, siblings);
  }
  const below = (parent: Address | null): AgentReport[] =>
    (byParent.get(parent) ?? []).flatMap((agent) => [agent, ...below(agent.path)]);
  return below(null);
}
