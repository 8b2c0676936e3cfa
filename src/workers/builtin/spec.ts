import { createHash } from 'node:crypto';
import type { AgentSpec } from '../../actors/port.ts';
import type { Settings } from '../../config/schema.ts';
import { grantsMcpTool, HOST_TOOLS, type Role, type Roles } from '../../context/roles.ts';
import { systemPrompt } from '../../context/system-prompt.ts';
import { MycoError } from '../../core/errors.ts';
import { effortFor } from '../../models/resolve.ts';
import type { RecordOf, TranscriptEntry } from '../../rollout/records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import { approvalPolicyOf } from '../../tools/approval-policy.ts';
import type { ToolLimits } from '../../tools/host-tool-contract.ts';
import { toolsNamed } from '../../tools/toolbox.ts';
import type { Extensions } from '../../tool-runtime/extensions.ts';
import { placeOf, type ToolCaller } from '../../tool-runtime/caller.ts';

/** What is put on record about a new agent, besides what its `Member` holds. */
export interface SpawnInfo {
  /** Starts it with its parent's conversation. */
  fork?: boolean;
  budgetUsd?: number;
  /** For one that is spawned onto another host, with no worktree. */
  place?: { host: string; folder: string };
  /** The `orchestrate` call that it comes of. */
  callId?: string;
}

/** What an agent is: put on record once, and read back into a spec each time that it starts. */
export class SpecBuilder {
  readonly #prefixes = new WeakMap<Role, string>();

  constructor(
    private readonly rollout: Rollout,
    private readonly settings: Settings,
    private readonly roles: Roles,
    private readonly extensions: Extensions,
    private readonly toolLimits: ToolLimits,
  ) {}

  record(agent: ToolCaller & { priority: number }, { fork, budgetUsd, place, callId }: SpawnInfo): void {
    const { address, parent, role, model, readOnly, priority, hasOwnPlace, hosts } = agent;
    // Reasoning is bound to the prefix that it was written under, so a fork must keep its parent's.
    const forked = fork && parent ? this.rollout.state.agent(parent.address) : undefined;
    this.rollout.appendNoWait({
      type: 'agent.spawned',
      agent: address,
      role: role.name,
      model: model?.name ?? null,
      effort: model && effortFor(model, role.effort ?? this.settings.effort),
      prefix: model && (forked?.spawned.prefix ?? this.#prefixOf(role)),
      readOnly,
      forkOf: forked?.address,
      priority: parent && priority,
      ownPlace: hasOwnPlace || undefined,
      hosts: hosts.length > 0 ? hosts : undefined,
      place,
      budgetUsd,
      callId,
    });
  }

  of(agent: ToolCaller, history: RecordOf<TranscriptEntry['type']>[]): AgentSpec {
    const { address, model } = agent;
    const { limits, hooks } = this.settings;
    const { effort, spawned, paused, runSince } = this.rollout.state.agent(address);
    if (!model || !spawned.prefix) throw new MycoError('Internal', `${address} has no model to run on.`);
    const { place, isReadOnly } = placeOf(agent);
    // At three bytes a token or more, one result then fills at most a sixth of a small window.
    const outputBytes = Math.min(this.toolLimits.outputBytes, Math.floor((model.contextWindow ?? Infinity) / 2));
    return {
      address,
      model,
      effort: effortFor(model, effort),
      purpose: this.rollout.state.header?.draft ? 'plan' : 'turn',
      prefix: this.rollout.state.prefix(spawned.prefix),
      history,
      resumesFrom: runSince === undefined ? undefined : history.findLastIndex(({ seq }) => seq < runSince) + 1,
      place,
      readOnly: isReadOnly ? HOST_TOOLS : agent.readOnly,
      paused,
      patience: { retries: limits.request_retries, idleSeconds: limits.stream_idle_seconds },
      compactAt: limits.compact_at,
      toolLimits: { ...this.toolLimits, outputBytes },
      approvals: approvalPolicyOf(this.settings),
      hooked: [...hooks.before_tool, ...hooks.after_tool].flatMap(({ tools }) => tools),
    };
  }

  #prefixOf(role: Role): string {
    let id = this.#prefixes.get(role);
    if (id) return id;
    const { skills, memory, mcp } = this.extensions;
    const lacking = [skills.all.length === 0 && 'skill', !memory && 'memory'];
    const builtIn = toolsNamed(role.tools.filter((name) => !lacking.includes(name))).map((tool) => tool.spec());
    const served = mcp?.tools.filter((tool) => grantsMcpTool(role, tool)) ?? [];
    const prefix = {
      system: systemPrompt(role, this.roles, skills.catalogue()),
      tools: [...builtIn, ...served.map(({ name, description, parameters }) => ({ name, description, parameters }))],
    };
    id = createHash('sha256').update(JSON.stringify(prefix)).digest('hex').slice(0, 16);
    this.#prefixes.set(role, id);
    if (!this.rollout.state.prefixes.has(id)) this.rollout.appendNoWait({ type: 'prefix', id, ...prefix });
    return id;
  }
}
