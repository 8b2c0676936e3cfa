import { chosenModel } from '../config/agent-choice.ts';
import { addMcpServers, type GivenMcpServers } from '../config/given-mcp-servers.ts';
import { locate } from '../config/locations.ts';
import type { SessionState } from '../rollout/state.ts';
import { childOf, ROOT, type Address } from '../core/address.ts';
import { fallBackTo } from '../core/errors.ts';
import { terminate } from '../hosts/termination.ts';
import { readEnding } from '../rollout/header-and-ending.ts';
import { readHistory, type History } from '../rollout/history.ts';
import type { Ending } from '../rollout/records.ts';
import { Rollout } from '../rollout/rollout.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { findSessionRef, processTagOf } from './store.ts';
import { prepareForAgents } from './external-agent-checks.ts';
import { usesOfSession, type Retried } from './model-uses.ts';
import { lockSession } from './lock.ts';
import { checkOptions, type ResumeOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import type { Content } from '../core/messages.ts';
import { loadAttachments, preparePrompt } from './prompt.ts';
import { checkNotOvertaken, checkModelsAndRoles, refuseIfNotResumable } from './resume-checks.ts';
import type { Run } from './run.ts';
import { launchSession, type SessionLaunch, type Session, type Work } from './session.ts';
import { endingOfFailure } from './stop.ts';
import { resultOf, tasksOf, treeOf } from './control/views.ts';
import { recordResume, recordSessionEnd } from './records.ts';

/** Continues a session from its rollout. A finished session only reports its result. */
export async function resumeSession(options: ResumeOptions): Promise<Run> {
  checkOptions(options);
  const { prompt } = options;
  const report = async (ref: SessionRef): Promise<Run | undefined> => {
    const ending = prompt === undefined ? readEnding(ref.folder) : undefined;
    return ending?.resumable === false ? finishedRun(ref, await readHistory(ref.folder), ending) : undefined;
  };
  const attachments = options.attach?.length ? await loadAttachments(options, new Preflight(options)) : [];
  const check = (history: History): void => refuseIfNotResumable(history, prompt);
  return reopenSession(options, (session) => prepareResumed(session, prompt, attachments), { report, check });
}

interface ReopenHooks {
  /** Resolves with a run if the session has finished, and so need not be reopened. */
  report?: (ref: SessionRef) => Promise<Run | undefined>;
  /** Throws if this session cannot be reopened. */
  check: (history: History) => void;
  /** The tasks to try again, whose model must be usable, and what to record before the agents are restored. */
  retried?: Retried;
  amend?: (session: Session) => Promise<void>;
  mcpServers?: GivenMcpServers;
}

/** Takes a session's lock, restores its agents, and launches the session with the work that `prepare` gives. */
export async function reopenSession(
  options: ResumeOptions,
  prepare: SessionLaunch['prepare'],
  { report, check, amend, retried, mcpServers }: ReopenHooks,
): Promise<Run> {
  const { cwd = process.cwd(), env = process.env } = options;
  const locations = locate(cwd, env);
  const ref = await findSessionRef(locations, options.session);
  const finished = await report?.(ref);
  if (finished) return finished;

  const unlock = await lockSession(ref);
  let launch: SessionLaunch;
  try {
    // The session may have finished while the lock was being taken.
    const justFinished = await report?.(ref);
    if (justFinished) return await unlock().then(() => justFinished);
    const history = await readHistory(ref.folder);
    check(history);
    const { model, effort, jobs, budgetUsd, sandbox, overnight } = history.state.terms;
    const preflight = new Preflight({
      sandbox: options.sandbox ?? sandbox,
      cwd: history.header.cwd,
      // `MYCO_HOME` may be relative to the current folder, which need not be the session's.
      env: env.MYCO_HOME ? { ...env, MYCO_HOME: locations.home } : env,
      model: chosenModel(options) ?? model,
      effort: options.effort ?? effort,
      jobs: options.jobs ?? jobs,
      budget: options.budget ?? (options.dropBudget ? undefined : budgetUsd),
      overnight,
    });
    if (history.state.resolvedPlans.get(ROOT)?.commission.pullRequest)
      await (await import('./pull-request/remotes.ts')).keepTokensFromWorkers(preflight);
    addMcpServers(preflight.config, mcpServers);
    await checkModelsAndRoles(history.state, preflight);
    if (retried?.model) await preflight.model(retried.model);
    const { state } = history;
    // Refuse an external agent for a chat or a prompt now, before it could be recorded as the session's model.
    const isConversation = history.header.plan === undefined && !history.header.draft;
    if (isConversation && chosenModel(options)) await preflight.conversationModel();
    const uses = usesOfSession(state, preflight.sessionSettings.model, retried);
    if (!state.header?.fleet || retried) prepareForAgents(uses, preflight);
    await checkNotOvertaken(history, preflight);
    // Ends the last run's processes, which survive only if myco and its host were killed at once.
    await terminate([], processTagOf(ref.folder));
    const openRollout: SessionLaunch['openRollout'] = async (rolloutOptions) => {
      const rollout = await Rollout.reopen(ref.folder, history, rolloutOptions);
      recordResume(rollout, preflight.sessionSettings).catch(fallBackTo(undefined));
      return rollout;
    };
    const restoreFirst = (session: Session): Promise<Work> => restoreAndPrepare(session, prepare, amend);
    launch = { ref, preflight, options, isResumed: true, unlock, openRollout, prepare: restoreFirst };
  } catch (error) {
    await unlock();
    throw error;
  }
  return launchSession(launch);
}

function finishedRun({ id, folder }: SessionRef, { header, state }: History, ending: Ending): Run {
  return {
    id,
    folder,
    kind: header.plan === undefined ? 'prompt' : 'plan',
    tasks: () => tasksOf(state, state.lastTime),
    tree: () => treeOf(id, state, false, state.lastTime),
    subscribe: () => () => undefined,
    result: Promise.resolve(resultOf(id, state, ending)),
  };
}

async function restoreAndPrepare(
  session: Session,
  prepare: SessionLaunch['prepare'],
  amend: ReopenHooks['amend'],
): Promise<Work> {
  const { id, rollout, restorer, orchestrator } = session;
  const { state } = rollout;
  try {
    await amend?.(session);
    await restorer.restore(orchestrator, (agent) => !ranOnFleet(agent, state));
    const paused = [...state.agents.values()].find((agent) => agent.paused && !agent.outcome)?.address;
    if (paused) rollout.warn(`${paused} is still paused. \`myco unpause ${paused}\` lets it go on.`);
    return await prepare(session);
  } catch (error) {
    recordSessionEnd(rollout, endingOfFailure(id, state, error)).catch(fallBackTo(undefined));
    throw error;
  }
}

/** Whether an agent ended on the fleet, and so is not restored here. Only the landing, the final checks and retries run locally. */
function ranOnFleet(agent: Address, state: SessionState): boolean {
  const task = childOf(ROOT, agent.split('/')[1] ?? '');
  const { fleetEnd } = state;
  if (!fleetEnd?.tasks.has(task)) return false;
  const isRetried = state.task(task).retries.some(({ seq }) => seq > fleetEnd.seq);
  // A retried task that never reached a fleet worker has only a placeholder agent, so that is not restored but spawned anew.
  return !isRetried || state.agent(task).spawned.prefix === undefined;
}

async function prepareResumed(session: Session, prompt: string | undefined, attachments: Content): Promise<Work> {
  const { resolvedPlans, header } = session.rollout.state;
  const planRecord = resolvedPlans.get(ROOT);
  if (header?.draft) return (await import('./draft.ts')).prepareDraft(session, header.draft, prompt);
  if (planRecord) return (await import('./plan.ts')).preparePlan(session, planRecord, prompt);
  return preparePrompt(session, prompt, attachments);
}
