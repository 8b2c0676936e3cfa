import { existsSync } from 'node:fs';
import { locate } from '../config/locations.ts';
import { parentOf, type Address } from '../core/address.ts';
import type { ErrorInfo } from '../core/errors.ts';
import type { Usage } from '../core/usage.ts';
import { readHeader } from '../rollout/first-and-last.ts';
import { known } from '../rollout/facts.ts';
import type { Ending } from '../rollout/records.ts';
import { isLive } from '../session/control/socket.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { findRef } from '../session/store.ts';
import type { RemoteControl } from '../session/control/handle.ts';
import type { SessionQuery } from '../session/options.ts';
import { tasksOf, type TaskView } from '../session/control/views.ts';
import { chargesOf } from './charges.ts';
import { chronicleOf, type CheckReport, type Chronicle, type RejectionReport } from './chronicle.ts';
import { criticalPathOf, type Step } from './critical-path.ts';
import { diffstatsOf, type Diffstat } from './diffstats.ts';
import { ReadOnlyGit } from '../git/read-only-git.ts';
import { secondsBetween } from './running-clock.ts';
import type { Span } from './timeline.ts';

export interface TaskReport extends Omit<TaskView, 'state' | 'subtasks'> {
  /** Null when it is not known: nothing of it was committed, or git no longer has that. */
  diffstat: Diffstat | null;
  /** Why its work was sent back, each time. A conflict is among them, though it uses no attempt. */
  setbacks: RejectionReport[];
  subtasks: TaskReport[];
}

export interface AgentReport {
  path: Address;
  parent: Address | null;
  role: string;
  model: string | null;
  turns: number;
  /** Its own, without that of its children. */
  usage: Usage;
  spans: Span[];
}

/** Every time but `startedAt` is in seconds of running time, which leaves out the time that the session was stopped. */
export interface Report {
  session: string;
  title: string;
  status: 'live' | 'killed' | Ending['status'];
  /** The answer to a prompt, or how a plan ended. */
  text: string;
  error: ErrorInfo | null;
  landed: boolean;
  forkOf: string | null;
  /** Milliseconds since the epoch. */
  startedAt: number;
  seconds: number;
  /** When it was resumed. */
  resumes: number[];
  usage: Usage;
  tasks: TaskReport[];
  /** Each is followed by those below it. */
  agents: AgentReport[];
  checks: CheckReport[];
  criticalPath: Step[];
}

export async function reportSession(
  { cwd = process.cwd(), env = process.env, session }: SessionQuery = {},
  visit?: RemoteControl,
): Promise<Report> {
  const locations = locate(cwd, env);
  const { id, folder } = await findRef(locations, session);
  // Asked first, so that a session which ends meanwhile is not taken for a killed one.
  const wasLive = (await isLive(folder)) || (await isLiveOnFleet({ id, folder }, visit));
  const chronicle = await chronicleOf(folder, wasLive);
  const { header, state, seconds, resumes, checks } = chronicle;
  // A project that has moved may be this one.
  const git = new ReadOnlyGit(existsSync(header.project) ? header.project : locations.project, env);
  const { status = wasLive ? 'live' : 'killed', text = '', error = null, landed = false } = state.ending ?? {};
  return {
    session: id,
    title: header.title,
    status,
    text,
    error,
    landed,
    forkOf: header.forkOf?.session ?? null,
    startedAt: header.time,
    seconds,
    resumes,
    usage: state.usage,
    tasks: await taskReports(chronicle, git),
    agents: agentReports(chronicle),
    checks,
    criticalPath: criticalPathOf(chronicle),
  };
}

/** Asking also brings its rollout up to date. */
async function isLiveOnFleet(ref: SessionRef, visit: RemoteControl | undefined): Promise<boolean> {
  return Boolean(readHeader(ref.folder)?.fleet && (await visit?.(ref, (control) => control.tree()))?.live);
}

async function taskReports(
  { state, lanes, setbacks, seconds: now }: Chronicle,
  git: ReadOnlyGit,
): Promise<TaskReport[]> {
  const charges = chargesOf(state);
  const diffstats = await diffstatsOf(git, [...state.tasks.values()], charges);
  const reportOn = ({ state: _state, subtasks, ...view }: TaskView): TaskReport => {
    const { start, end = now } = lanes.get(view.path) ?? {};
    const diffstat = diffstats.get(view.path) ?? null;
    return {
      ...view,
      seconds: start === undefined ? null : secondsBetween(start, end),
      empty: view.empty || (view.status === 'done' && diffstat?.files === 0),
      diffstat,
      setbacks: setbacks.get(view.path) ?? [],
      subtasks: subtasks.map(reportOn),
    };
  };
  return tasksOf(state, state.lastTime, state.ending).map(reportOn);
}

function agentReports({ state, lanes }: Chronicle): AgentReport[] {
  const families = new Map<Address | null, AgentReport[]>();
  for (const { address: path, spawned, model, turns, usage } of state.agents.values()) {
    const [parent, { spans }] = [parentOf(path), known(lanes, path)];
    const family = families.get(parent) ?? [];
    family.push({ path, parent, role: spawned.role, model, turns: turns.total, usage, spans });
    families.set(parent, family);
  }
  const below = (parent: Address | null): AgentReport[] =>
    (families.get(parent) ?? []).flatMap((agent) => [agent, ...below(agent.path)]);
  return below(null);
}
