import { createHash } from 'node:crypto';
import { runAgent } from '../actors/agent.ts';
import type { AgentPort, AgentSpec } from '../actors/port.ts';
import type { Settings } from '../config/schema.ts';
import type { Role } from '../context/roles.ts';
import { ROOT, type Address } from '../core/address.ts';
import { failure, messageOf, MycoError } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { Host } from '../hosts/protocol.ts';
import type { Mailboxes } from '../mailbox/mailboxes.ts';
import type { Model } from '../models/model.ts';
import { effortFor } from '../models/resolve.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { Place, ToolLimits } from '../tools/tool.ts';
import { toolsNamed } from '../tools/toolbox.ts';
import type { Shards } from './shards.ts';
import { Slots } from './slots.ts';

export interface SupervisorParts {
  settings: Settings;
  toolLimits: ToolLimits;
  rollout: Rollout;
  mailboxes: Mailboxes;
  host: Host;
  shards: Shards;
  /** Told of a crash, so that its stack is not lost. */
  onFault: (error: unknown) => void;
}

export interface Assignment {
  model: Model;
  place: Place;
  /** Its rank when it queues for a slot. */
  priority: number;
}

/** Owns every agent of a session: puts it on record, gives it a thread and a port, and records how it ends. */
export class Supervisor {
  readonly slots: Slots;
  readonly #parts: SupervisorParts;
  readonly #prefixes = new WeakMap<Role, string>();

  constructor(parts: SupervisorParts) {
    this.#parts = parts;
    this.slots = new Slots(parts.settings.limits.concurrency);
  }

  /** From now on the agent is in the tree, queued, and has a mailbox. */
  register(agent: Address, role: Role, model: Model | undefined): void {
    const effort = model && effortFor(model, this.#parts.settings.effort);
    const prefix = this.#prefixOf(role);
    this.#parts.rollout.note({
      type: 'agent.spawned',
      agent,
      role: role.name,
      model: model?.name ?? null,
      effort,
      prefix,
    });
  }

  /**
   * Runs an agent on its unread mail until it ends. It may be run again, and then has its history.
   * Its slot stays held, for the caller to release.
   */
  async run(agent: Address, assignment: Assignment, signal: AbortSignal): Promise<Outcome> {
    const { rollout, shards, host, onFault } = this.#parts;
    const spec = this.#specOf(agent, assignment);
    const port = this.#portOf(agent, assignment);
    const onPlaced = (thread: number): void =>
      rollout.note({ type: 'agent.started', agent, thread, folder: assignment.place.folder });

    let outcome: Outcome;
    try {
      if (agent === ROOT) onPlaced(0);
      outcome = await (agent === ROOT ? runAgent(spec, port, signal) : shards.run(spec, port, onPlaced, signal));
    } catch (error) {
      onFault(error);
      outcome = endedBy(failure('AgentCrashed', `${agent} crashed: ${messageOf(error)}`));
    }
    if (outcome.status !== 'done' && signal.aborted) outcome = endedBy(MycoError.from(signal.reason).toJSON());
    // A host that has died has had its processes ended already.
    if (rollout.state.agent(agent).toolCalls > 0) await host.release({ owner: agent }).catch(() => undefined);
    return (await rollout.append({ type: 'agent.ended', agent, outcome })).outcome;
  }

  #prefixOf(role: Role): string {
    let id = this.#prefixes.get(role);
    if (id) return id;
    const prefix = { system: role.system, tools: toolsNamed(role.tools).map((tool) => tool.spec()) };
    id = createHash('sha256').update(JSON.stringify(prefix)).digest('hex').slice(0, 16);
    this.#prefixes.set(role, id);
    if (!this.#parts.rollout.state.prefixes.has(id)) this.#parts.rollout.note({ type: 'prefix', id, ...prefix });
    return id;
  }

  #specOf(address: Address, { model, place }: Assignment): AgentSpec {
    const { settings, toolLimits, rollout } = this.#parts;
    const { turns, request_retries, stream_idle_seconds } = settings.limits;
    const facts = rollout.state.agent(address);
    // At three bytes a token or more, one result then fills at most a sixth of a small window.
    const shareOfWindow = Math.floor((model.contextWindow ?? Infinity) / 2);
    return {
      address,
      model,
      effort: effortFor(model, facts.effort),
      prefix: rollout.state.prefix(facts.prefix),
      place,
      maxTurns: turns,
      patience: { retries: request_retries, idleSeconds: stream_idle_seconds },
      toolLimits: { ...toolLimits, outputBytes: Math.min(toolLimits.outputBytes, shareOfWindow) },
    };
  }

  #portOf(agent: Address, { priority }: Assignment): AgentPort {
    const { rollout, mailboxes, host } = this.#parts;
    return {
      history: () => rollout.transcriptOf(agent),
      record: (entry) => rollout.append(entry),
      takeSlot: (_, signal) => this.slots.take(agent, priority, signal),
      readMail: () => mailboxes.read(agent),
      shell: host.shell,
      edit: host.edit,
    };
  }
}
