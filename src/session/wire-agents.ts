import type { Roles } from '../context/roles.ts';
import type { MycoError } from '../core/errors.ts';
import type { Redact } from '../core/secrets.ts';
import type { HostPool } from '../hosts/host-pool.ts';
import type { Sandbox } from '../hosts/sandbox/sandbox.ts';
import { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Orchestrator } from '../orchestrator/orchestrator.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { Approvals } from '../supervisor/approvals.ts';
import { ContextUpdater } from '../tool-runtime/context-updates.ts';
import { HostTools } from '../tool-runtime/host-tools.ts';
import type { Hooks } from '../tool-runtime/hooks.ts';
import { Budget } from '../limits/budget.ts';
import { Environments } from '../tool-runtime/environments.ts';
import { createAgentPort, type PortDeps } from '../supervisor/ports.ts';
import { MailRouter } from '../supervisor/mail-router.ts';
import type { Extensions } from '../tool-runtime/extensions.ts';
import { SessionPause } from '../limits/session-pause.ts';
import { Requests } from '../limits/requests.ts';
import { TreeRestorer } from '../supervisor/restore.ts';
import type { Shards } from '../workers/builtin/shards.ts';
import { Spawner } from '../supervisor/spawner.ts';
import { SpecBuilder } from '../workers/builtin/spec.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import { Waits } from '../supervisor/waits.ts';
import { createControlHandlers, type ControlHandlers } from './control/handlers.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import type { RecentEvents } from './control/view-update.ts';
import { defaultSearchRoots } from './default-search-roots.ts';
import type { Preflight } from './preflight.ts';
import { SEARCH_PROGRAM } from './programs.ts';

/** Code and logs run at three bytes a token or more, so a budget in bytes errs on the safe side. */
const BYTES_PER_TOKEN = 3;

export interface AgentServicesDeps {
  ref: SessionRef;
  preflight: Preflight;
  roles: Roles;
  attended: boolean;
  rollout: Rollout;
  hostPool: HostPool;
  sandbox: Sandbox;
  extensions: Extensions;
  hooks: Hooks;
  shards: Shards;
  news: RecentEvents;
  redact: Redact;
  isResumed: boolean;
  /** The session can get no further for now, and has finished all that it could. */
  onRecess: (reason: MycoError) => void;
  onFault: (error: unknown) => void;
}

/** All that looks after a session's agents. */
export interface AgentServices {
  supervisor: Supervisor;
  restorer: TreeRestorer;
  requests: Requests;
  hostTools: HostTools;
  budget: Budget;
  /** Git and Markdown take a while to load, and many sessions need neither. */
  orchestrator: () => Promise<Orchestrator>;
  /** What the user can do to the agents. */
  controls: ControlHandlers;
}

export function wireAgents({
  ref,
  preflight,
  roles,
  attended,
  rollout,
  hostPool,
  sandbox,
  extensions,
  hooks,
  shards,
  news,
  redact,
  isResumed,
  onRecess,
  onFault,
}: AgentServicesDeps): AgentServices {
  const { settings } = preflight.config;
  const { limits, shell } = settings;
  const outputBytes = shell.output_tokens * BYTES_PER_TOKEN;
  const specs = new SpecBuilder(rollout, settings, roles, extensions, {
    outputBytes,
    timeoutSeconds: shell.timeout_seconds,
  });
  const mailboxes = new Mailboxes(rollout, limits.mailbox);
  const places = new Environments(hostPool, sandbox, settings.sandbox.mode);
  const hostTools = new HostTools({
    rollout,
    environments: places,
    settings,
    searchDeps: {
      config: preflight.config,
      locations: preflight.locations,
      program: SEARCH_PROGRAM,
      knowledge: () => defaultSearchRoots(preflight.locations, preflight.config),
      say: (level, message) => preflight.say(level, message),
    },
  });
  const shared = { rollout, mailboxes, hostTools, hooks, onFault };
  const supervisor: Supervisor = new Supervisor({
    ...shared,
    concurrency: limits.concurrency,
    shards,
    specs,
    createPort: (agent) => createAgentPort(agent, deps),
    onGone: (agent) => requests.settle(agent),
  });
  const { registry } = supervisor;
  const { state } = rollout;
  const budget = new Budget(rollout);
  const announce = ({ code }: MycoError): void =>
    rollout.warn(`Pausing (${code}), once what is under way has finished.`);
  const sessionPause = new SessionPause(supervisor.slots, announce, onRecess);
  const requests = new Requests({
    state,
    awaitTurn: (address, signal) => supervisor.awaitTurn(registry.get(address), signal),
    holdDeadlines: (address, held) => supervisor.holdDeadlines(registry.get(address), held),
    budget,
    sessionPause,
    isResumed,
    maxRetries: limits.request_retries,
  });
  const restorer = new TreeRestorer({ ...shared, supervisor, resolveModel: preflight.model });

  const { unattended, timeout_seconds: timeoutSeconds } = settings.approvals;
  const approvals = new Approvals(rollout, { canAsk: attended || unattended === 'wait', timeoutSeconds });

  const staffing = { settings, roles, budget, resolveModel: preflight.model };
  const grounds = { session: ref.id, locations: preflight.locations, hostPool, sandbox };
  let loaded: Promise<Orchestrator> | undefined;
  const orchestrator = (): Promise<Orchestrator> =>
    (loaded ??= import('../orchestrator/orchestrator.ts').then(
      (module) =>
        new module.Orchestrator({
          env: preflight.config.toolEnv,
          ...shared,
          ...staffing,
          ...grounds,
          outputBytes,
          supervisor,
          restorer,
          approvals,
        }),
    ));

  const deps: PortDeps = {
    ...shared,
    ...extensions,
    redact,
    contextUpdater: new ContextUpdater({ ...grounds, memory: extensions.memory, hooks, warnOnce: rollout.warnOnce }),
    supervisor,
    spawner: new Spawner(supervisor, { ...staffing, state, places, delegate: orchestrator }),
    post: new MailRouter(supervisor, mailboxes, state),
    waits: new Waits(registry, mailboxes, state, hostTools),
    approvals,
    requests,
    maxTurns: limits.turns,
    async meta(agent, request) {
      const about = { ref, rollout, locations: preflight.locations, isRootConfined: settings.sandbox.mode === 'on' };
      return (await import('./meta.ts')).answerMeta(agent, request, about);
    },
  };

  const controls = createControlHandlers({ ...deps, news }, preflight);
  return { supervisor, restorer, requests, hostTools, budget, orchestrator, controls };
}
