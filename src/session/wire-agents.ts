import type { Roles } from '../context/roles.ts';
import { MycoError } from '../core/errors.ts';
import type { Redact } from '../core/secrets.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import type { Sandbox } from '../hosts/sandbox/sandbox.ts';
import type { Address } from '../core/address.ts';
import { Budget } from '../limits/budget.ts';
import { providerOutageMs } from '../config/config.ts';
import { ExternalAgentLimits } from '../limits/external-agent-limits.ts';
import { HostFaults } from '../limits/host-faults.ts';
import { Outages } from '../limits/outages.ts';
import { ProviderOutages, type OtherSessions } from '../limits/provider-outages.ts';
import { Slots } from '../limits/slots.ts';
import { Requests, type RequestDeps } from '../limits/requests.ts';
import { SessionPause } from '../limits/session-pause.ts';
import { Mailboxes, putNotice } from '../mailbox/mailboxes.ts';
import type { Orchestrator } from '../orchestrator/orchestrator.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import { Approvals } from '../supervisor/approvals.ts';
import { createDelegationApi } from '../supervisor/delegation.ts';
import { MailRouter } from '../supervisor/mail-router.ts';
import { holdClocks } from '../supervisor/registry.ts';
import { TreeRestorer } from '../supervisor/restore.ts';
import { Spawner } from '../supervisor/spawner.ts';
import { describeSituation } from '../supervisor/status-text.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import { ContextUpdater } from '../tool-runtime/context-updates.ts';
import { Environments } from '../tool-runtime/environments.ts';
import type { Extensions } from '../tool-runtime/extensions.ts';
import { FactFinder } from '../tool-runtime/fact-finder.ts';
import type { Hooks } from '../tool-runtime/hooks.ts';
import { HostTools } from '../tool-runtime/host-tools.ts';
import { policyOf } from '../tools/approval-policy.ts';
import type { DelegationApi } from '../tools/delegation-contract.ts';
import { AcpBackend } from '../workers/acp/backend.ts';
import { BuiltinBackend } from '../workers/builtin/backend.ts';
import type { Shards } from '../workers/builtin/shards.ts';
import { chatConsent } from './chat-consent.ts';
import { explainRefusedEdit } from './plan-edit-after-fleet.ts';
import { rulesOfRun } from './unattended-rules.ts';
import { createControlHandlers, type ControlHandlers } from './control/handlers.ts';
import type { RecentEvents } from './control/view-update.ts';
import { defaultSearchRoots } from './default-search-roots.ts';
import { refuseUnfitAgents } from './external-agent-checks.ts';
import { usesOfSession } from './model-uses.ts';
import type { Preflight } from './preflight.ts';
import { SEARCH_PROGRAM } from './program-paths.ts';

/** Converts a limit in tokens to bytes. Code and logs take three bytes a token or more, so output cut to the bytes fits the tokens. */
const BYTES_PER_TOKEN = 3;

export interface AgentServicesDeps {
  ref: SessionRef;
  preflight: Preflight;
  roles: Roles;
  attended: boolean;
  isChat: boolean;
  rollout: Rollout;
  hostPool: HostPool;
  sandbox: Sandbox;
  extensions: Extensions;
  hooks: Hooks;
  shards: Shards;
  recentEvents: RecentEvents;
  redact: Redact;
  isResumed: boolean;
  /** Set if the session does only a part of a run that another process has started. */
  otherSessions: OtherSessions | undefined;
  /** Called when the session is out of money or has lost its provider, and all work under way has finished. */
  onPaused: (reason: MycoError) => void;
  onRequestStep: RequestDeps['onStep'];
  onFault: (error: unknown) => void;
}

export interface AgentServices {
  supervisor: Supervisor;
  restorer: TreeRestorer;
  requests: Requests;
  outages: Outages;
  hostFaults: HostFaults;
  hostTools: HostTools;
  budget: Budget;
  /** Gives the orchestrator. It is loaded on first use, since git and Markdown are slow to load and many sessions need neither. */
  orchestrator: () => Promise<Orchestrator>;
  controls: ControlHandlers;
}

/** Builds the services that run a session's agents. Each service depends only on services that are built before it. */
export function wireAgents(deps: AgentServicesDeps): AgentServices {
  const { ref, preflight, roles, rollout, hostPool, sandbox, extensions, hooks, isResumed, onFault } = deps;
  const { config, locations, model: resolveModel } = preflight;
  const { settings } = config;
  const { limits, shell } = settings;
  const { state } = rollout;
  const outputBytes = shell.output_tokens * BYTES_PER_TOKEN;

  const rules = rulesOfRun(config, deps.isChat || deps.attended, rollout.warnOnce);
  const policy = { ...policyOf({ ...config, rules }, locations), isChat: deps.isChat };
  const environments = new Environments(hostPool, sandbox, settings.sandbox.mode, policy);
  const slots = new Slots(limits.concurrency);
  const sessionPause = new SessionPause(slots, rollout.warn, deps.onPaused);
  const outages = new Outages(rollout, sessionPause);
  const hostFaults = new HostFaults(outages, state, limits.outage_minutes * 60_000);
  const outlast = (address: Address, work: () => Promise<void>, signal: AbortSignal): Promise<void> => {
    holdClocks(registry.get(address), true);
    return hostFaults.outlast(address, work, signal).finally(() => holdClocks(registry.get(address), false));
  };
  const hostTools: HostTools = new HostTools(rollout, environments, outlast, {
    config,
    locations,
    program: SEARCH_PROGRAM,
    knowledge: () => defaultSearchRoots(locations, config),
    say: (level, message) => preflight.notify(level, message),
  });

  const mailboxes = new Mailboxes(rollout, limits.mailbox);
  const consent = deps.isChat ? chatConsent(locations, config.toolEnv) : undefined;
  const approvals = new Approvals(rollout, settings.approvals, deps.attended, consent);
  const jobSeconds = shell.timeout_seconds;
  const supervisor = new Supervisor({
    rollout,
    mailboxes,
    approvals,
    hostTools,
    hooks,
    slots,
    limits,
    jobSeconds,
    onFault,
  });
  const { registry } = supervisor;
  hooks.agents = {
    tell: (agent, words) => putNotice(rollout, agent, words),
    ask: (...request) => approvals.request(...request),
    stop(agent, reason) {
      rollout.warn(reason);
      supervisor.cancel(registry.get(agent), new MycoError('Cancelled', reason), { alone: true }).catch(onFault);
    },
  };
  const restorer = new TreeRestorer({ rollout, mailboxes, supervisor, resolveModel, onFault });
  const mailRouter = new MailRouter(supervisor, rollout);

  const budget = new Budget(rollout);
  // Frees a waiting agent's slot, but not in a shared folder, where tasks beyond `--jobs` would see each other's unfinished work.
  const lendSlot = ({ address }: { address: Address }): void =>
    registry.get(address).workFolder?.writeRoot ? slots.release(address) : undefined;
  const holdClocksOf = (address: Address, held: boolean): void => holdClocks(registry.get(address), held);
  const requests = new Requests({
    state,
    budget,
    sessionPause,
    providerOutages: new ProviderOutages({
      state,
      outages,
      outageMs: providerOutageMs(config),
      hasBegunElsewhere: isResumed || deps.otherSessions !== undefined,
      otherSessions: deps.otherSessions,
      isUp: async (model, signal) => (await import('../models/probe.ts')).isProviderUp(model, signal),
      lendSlot,
    }),
    isResumed,
    onStep: deps.onRequestStep,
    maxRetries: limits.request_retries,
    awaitSlot: (address, signal) => supervisor.takeSlotUnlessPaused(registry.get(address), signal),
    holdClocks: holdClocksOf,
  });

  const loadOrchestrator = async (): Promise<Orchestrator> => {
    const { modelChooser, modelsAsNamed } = await import('../orchestrator/resolve-plan.ts');
    return new (await import('../orchestrator/orchestrator.ts')).Orchestrator({
      ...deps,
      chooseModel: state.header?.fleet ? modelsAsNamed(settings.model) : modelChooser(resolveModel),
      explainRefusedEdit: (taskId, error) => explainRefusedEdit(state, taskId, error),
      agentNames: preflight.planReader.agents,
      session: ref.id,
      locations,
      settings,
      env: config.toolEnv,
      outputBytes,
      resolveModel,
      mailboxes,
      approvals,
      policy,
      supervisor,
      restorer,
      budget,
      hostFaults,
    });
  };
  let loaded: Promise<Orchestrator> | undefined;
  const orchestrator = (): Promise<Orchestrator> => (loaded ??= loadOrchestrator());
  const spawner = new Spawner(supervisor, { state, budget, environments, limits, roles, resolveModel, orchestrator });

  const factFinder = new FactFinder({
    settings,
    locations,
    env: config.toolEnv,
    hostPool,
    sandbox,
    limitsOf(agent) {
      const { total, sinceAssigned: used } = state.agent(agent).turns;
      return {
        turns: { limit: limits.turns, used, before: total - used },
        budget: budget.tightestOf(registry.get(agent)),
      };
    },
  });
  const metaDeps = { ref, rollout, locations, isRootConfined: settings.sandbox.mode === 'on' };
  const contextUpdater = new ContextUpdater({
    ...extensions,
    locations,
    rules,
    hostPool,
    hooks,
    factFinder,
    warnOnce: rollout.warnOnce,
  });
  const delegationApi = ({ address }: { address: Address }): DelegationApi => ({
    ...createDelegationApi(registry.get(address), { state, supervisor, spawner, mailRouter }),
    meta: async (request) => (await import('./meta.ts')).answerMeta(registry.get(address), request, metaDeps),
  });
  const builtin = new BuiltinBackend({
    ...deps,
    ...extensions,
    settings,
    policy,
    requests,
    hostTools,
    toolLimits: { outputBytes, timeoutSeconds: shell.timeout_seconds },
    contextUpdater,
    describeSituation: ({ address }) => describeSituation(registry.get(address), state),
    delegationApi,
  });
  const agentLimits = new ExternalAgentLimits({
    state,
    budget,
    outages,
    sessionPause,
    outageMs: limits.outage_minutes * 60_000,
    holdClocks: holdClocksOf,
    lendSlot,
  });
  const acpDeps = { config, policy, rollout, environments, contextUpdater, hooks, delegationApi, outputBytes };
  supervisor.workers.addBackend(builtin);
  supervisor.workers.addBackend(new AcpBackend({ ...acpDeps, limits: agentLimits }, builtin.describe.bind(builtin)));

  const controls = createControlHandlers(
    {
      ...deps,
      async retry(request) {
        refuseUnfitAgents(usesOfSession(state, settings.model, request), preflight);
        return (await orchestrator()).retry(request);
      },
      supervisor,
      mailboxes,
      mailRouter,
      approvals,
      hostTools,
      spawner,
    },
    preflight,
  );
  return { supervisor, restorer, requests, outages, hostFaults, hostTools, budget, orchestrator, controls };
}
