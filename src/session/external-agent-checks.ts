/* What is refused, and what the user is told, before a session with external agents starts. */
import { profileNamedBy } from '../config/agent-choice.ts';
import type { AgentProfile } from '../config/agent-profiles.ts';
import { setsLimit } from '../config/config.ts';
import { notInstalled, presenceHere } from '../config/installed-agents.ts';
import { plural } from '../core/text.ts';
import { jobsForMemory, machineMemoryMb } from '../limits/jobs-for-memory.ts';
import { resolveExternalAgent, uncountedBudget } from '../models/external-agent.ts';
import type { ModelUse } from './model-uses.ts';
import type { Preflight } from './preflight.ts';

const COUNTED_AFTERWARDS =
  'What an external agent spends is counted afterwards, from what it reports. The budget is no reservation, ' +
  'so the run can pass it before the agent is stopped.';
const UNSEEN_CALLS =
  'For an external agent, `approvals.ask` and before_tool hooks see only the calls that it asks permission for, ' +
  'and after_tool hooks do not run.';
const UNSEEN_BY_SET_UP =
  'For an external agent, myco applies deny rules, ask rules and PreToolUse hooks only to the calls that it asks permission for.';

interface AgentUse {
  profile: AgentProfile;
  isLocal: boolean;
  isBudgeted: boolean;
}

/** Throws if an external agent that must run here is not installed, or if a budget covers one that reports no cost. */
export function refuseUnfitAgents(uses: ModelUse[], preflight: Preflight): void {
  const agents = agentUses(uses, preflight);
  const uncounted = agents.find(({ profile, isBudgeted }) => isBudgeted && profile.reportsCost === false);
  if (uncounted) throw uncountedBudget(uncounted.profile.title);
  const missing = localProfiles(agents).find((profile) => presenceHere(profile, preflight.config) !== 'installed');
  if (missing) throw notInstalled(missing);
}

/** Refuses what cannot work, fits the jobs to this machine, and says what is weaker than with myco's own workers. */
export function prepareForAgents(uses: ModelUse[], preflight: Preflight): void {
  refuseUnfitAgents(uses, preflight);
  const agents = agentUses(uses, preflight);
  if (agents.length === 0) return;
  const notice = fitJobs(localProfiles(agents), preflight);
  if (notice) preflight.notify('info', notice);
  for (const profile of localProfiles(agents)) noteKeyInUse(profile, preflight);
  if (agents.some(({ isBudgeted }) => isBudgeted)) preflight.notify('info', COUNTED_AFTERWARDS);
  const { approvals, hooks } = preflight.config.settings;
  if (approvals.ask.length + hooks.before_tool.length + hooks.after_tool.length > 0) preflight.warn(UNSEEN_CALLS);
  const { rules, hooks: ofClaude } = preflight.config.setUp;
  if (rules.some(({ effect }) => effect !== 'allow') || ofClaude.some(({ event }) => event === 'PreToolUse'))
    preflight.warn(UNSEEN_BY_SET_UP);
}

/** `prepareForAgents` for a fleet run. No agent has to be installed here, and one that only the fleet workers know is skipped. */
export function prepareForFleetAgents(uses: ModelUse[], preflight: Preflight): void {
  const known = uses.filter(({ model = '' }) => profileNamedBy(model, preflight.config));
  const remote = known.map((use) => ({ ...use, isLocal: false }));
  prepareForAgents(remote, preflight);
}

/** Lowers the number of jobs to what the memory holds, unless the user has set one. Returns a notice if it does. */
export function fitJobs(profiles: AgentProfile[], { config }: Preflight): string | undefined {
  const [largest] = profiles.toSorted((a, b) => b.memoryMb - a.memoryMb);
  if (!largest || setsLimit(config, 'concurrency')) return undefined;
  const { limits } = config.settings;
  const memoryMb = machineMemoryMb();
  const jobs = jobsForMemory(memoryMb, largest.memoryMb, limits.concurrency);
  if (jobs === limits.concurrency) return undefined;
  limits.concurrency = jobs;
  const memory = `${(memoryMb / 1024).toFixed(1)} GB of memory`;
  return `Running ${plural(jobs, 'job')} at once, to fit ${largest.title} into ${memory}. --jobs sets another number.`;
}

/** A key that is set for myco's own workers may make an agent bill that key, and not the account that it is signed in to. */
function noteKeyInUse({ title, passEnv }: AgentProfile, { config, notify }: Preflight): void {
  const key = passEnv.find((name) => name.endsWith('_API_KEY') && name in config.agentEnv);
  if (key)
    notify('info', `${title} gets ${key}, and may use it in place of its own sign-in. Unset it to prevent that.`);
}

function agentUses(uses: ModelUse[], { config, sessionSettings }: Preflight): AgentUse[] {
  return uses.flatMap(({ model, isLocal, hasTaskBudget = false }) => {
    const profile = model ? resolveExternalAgent(model, config)?.externalAgent?.profile : undefined;
    return profile ? { profile, isLocal, isBudgeted: hasTaskBudget || sessionSettings.budgetUsd !== undefined } : [];
  });
}

function localProfiles(agents: AgentUse[]): AgentProfile[] {
  return [...new Set(agents.flatMap(({ profile, isLocal }) => (isLocal ? profile : [])))];
}
