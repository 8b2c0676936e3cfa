import type { Roles } from '../context/roles.ts';
import type { MycoError } from '../core/errors.ts';
import type { Redact } from '../core/secrets.ts';
import type { Machines } from '../hosts/machines.ts';
import type { Sandbox } from '../hosts/sandbox/sandbox.ts';
import { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Orchestrator } from '../orchestrator/orchestrator.ts';
import type { Rollout } from '../rollout/rollout.ts';
import { Approvals } from '../supervisor/approvals.ts';
import { Briefer } from '../supervisor/briefer.ts';
import { AllHands, type Eyes } from '../supervisor/hands.ts';
import type { Hooks } from '../supervisor/hooks.ts';
import { Ledger } from '../supervisor/ledger.ts';
import { Places } from '../supervisor/places.ts';
import { portOf, type PortParts } from '../supervisor/ports.ts';
import { Post } from '../supervisor/post.ts';
import type { Equipment } from '../supervisor/project-calls.ts';
import { Recess } from '../supervisor/recess.ts';
import { Requests } from '../supervisor/requests.ts';
import { Revival } from '../supervisor/revival.ts';
import type { Shards } from '../supervisor/shards.ts';
import { Spawner } from '../supervisor/spawner.ts';
import { Specs } from '../supervisor/specs.ts';
import { Supervisor } from '../supervisor/supervisor.ts';
import { Waits } from '../supervisor/waits.ts';
import { controlsOf, type Controls } from './controls.ts';
import type { SessionRef } from '../rollout/session-folder.ts';
import type { News } from './glance.ts';
import type { Preflight } from './preflight.ts';

/** Code and logs run at three bytes a token or more, so a budget in bytes errs on the safe side. */
const BYTES_PER_TOKEN = 3;

export interface TeamParts {
  ref: SessionRef;
  preflight: Preflight;
  roles: Roles;
  attended: boolean;
  rollout: Rollout;
  machines: Machines;
  sandbox: Sandbox;
  eyes: Eyes;
  equipment: Equipment;
  hooks: Hooks;
  shards: Shards;
  news: News;
  redact: Redact;
  isResumed: boolean;
  /** The session can get no further for now, and has finished all that it could. */
  onRecess: (reason: MycoError) => void;
  onFault: (error: unknown) => void;
}

/** All that looks after a session's agents. */
export interface Team {
  supervisor: Supervisor;
  revival: Revival;
  requests: Requests;
  ledger: Ledger;
  /** Git and Markdown take a while to load, and many sessions need neither. */
  orchestrator: () => Promise<Orchestrator>;
  /** What the user can do to the agents. */
  controls: Controls;
}

export function assembleTeam({
  ref,
  preflight,
  roles,
  attended,
  rollout,
  machines,
  sandbox,
  eyes,
  equipment,
  hooks,
  shards,
  news,
  redact,
  isResumed,
  onRecess,
  onFault,
}: TeamParts): Team {
  const { settings } = preflight.config;
  const { limits, shell } = settings;
  const outputBytes = shell.output_tokens * BYTES_PER_TOKEN;
  const specs = new Specs(rollout, settings, roles, equipment, { outputBytes, timeoutSeconds: shell.timeout_seconds });
  const mailboxes = new Mailboxes(rollout, limits.mailbox);
  const places = new Places(machines, sandbox, settings.sandbox.mode);
  const hands = new AllHands(places, eyes, rollout, (mail) => supervisor.tell(mail));
  const shared = { rollout, mailboxes, hands, hooks, onFault };
  const supervisor: Supervisor = new Supervisor({
    ...shared,
    concurrency: limits.concurrency,
    shards,
    specs,
    portOf: (member) => portOf(member, parts),
    onGone: (member) => requests.settle(member),
  });
  const { roster } = supervisor;
  const { state } = rollout;
  const ledger = new Ledger(rollout);
  const announce = ({ code }: MycoError): void =>
    rollout.warn(`Pausing (${code}), once what is under way has finished.`);
  const recess = new Recess(supervisor.slots, announce, onRecess);
  const requests = new Requests({ state, supervisor, ledger, recess, isResumed, maxRetries: limits.request_retries });
  const revival = new Revival({ ...shared, supervisor, resolveModel: preflight.model });

  const { unattended, timeout_seconds: timeoutSeconds } = settings.approvals;
  const approvals = new Approvals(rollout, { canAsk: attended || unattended === 'wait', timeoutSeconds });

  const staffing = { settings, roles, ledger, resolveModel: preflight.model };
  const grounds = { session: ref.id, locations: preflight.locations, machines, sandbox };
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
          revival,
          approvals,
        }),
    ));

  const parts: PortParts = {
    ...shared,
    ...equipment,
    redact,
    briefer: new Briefer({ ...grounds, memory: equipment.memory, hooks, warnOnce: rollout.warnOnce }),
    supervisor,
    spawner: new Spawner(supervisor, { ...staffing, state, places, delegate: orchestrator }),
    post: new Post(supervisor, mailboxes, state),
    waits: new Waits(roster, mailboxes, state),
    approvals,
    requests,
    maxTurns: limits.turns,
    async meta(member, request) {
      const about = { ref, rollout, locations: preflight.locations, isRootConfined: settings.sandbox.mode === 'on' };
      return (await import('./meta.ts')).answerMeta(member, request, about);
    },
  };

  const controls = controlsOf({ ...parts, news }, preflight);
  return { supervisor, revival, requests, ledger, orchestrator, controls };
}
