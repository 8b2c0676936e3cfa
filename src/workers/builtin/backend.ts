import { createHash } from 'node:crypto';
import { startAgent, startCompaction } from '../../actors/agent.ts';
import type { AgentPort, AgentSpec } from '../../actors/agent-port-contract.ts';
import type { Settings } from '../../config/schema.ts';
import { EDIT, grantsMcpTool, PATCH, type Role, type Roles } from '../../context/roles.ts';
import { systemPrompt } from '../../context/system-prompt.ts';
import { ROOT, type Address } from '../../core/address.ts';
import { modelOf } from '../../limits/requests.ts';
import { effortFor } from '../../models/effort.ts';
import type { ApprovalPolicy } from '../../tools/approval-policy.ts';
import type { ToolLimits } from '../../tools/host-tool-contract.ts';
import { knowsPatches } from '../../tools/patch/apply-patch.ts';
import { toolsNamed } from '../../tools/toolbox.ts';
import { withExternalWorkRecapped } from '../recap.ts';
import { revocable } from '../revocable-port.ts';
import type { PreparedWorker, RunningWorker, WorkerAgent, WorkerBackend, WorkerPort, WorkerSpec } from '../worker.ts';
import { BUILTIN } from '../worker.ts';
import { createAgentPort, type AgentPortDeps } from './create-agent-port.ts';
import { ShardDeath, type Shards } from './shards.ts';

export interface BuiltinBackendDeps extends AgentPortDeps {
  settings: Settings;
  policy: ApprovalPolicy;
  roles: Roles;
  toolLimits: ToolLimits;
  shards: Shards;
}

/** Runs myco's own loop (`src/actors/`): the root on the main thread, and every other agent on a shard. */
export class BuiltinBackend implements WorkerBackend {
  readonly kind = BUILTIN;
  readonly #prefixIds = new WeakMap<Role, { plain?: string; withPatch?: string }>();

  constructor(private readonly deps: BuiltinBackendDeps) {}

  describe(agent: WorkerAgent, forkOf: Address | undefined): { effort: AgentSpec['effort']; prefix: string } {
    const { rollout, settings } = this.deps;
    // A fork keeps its parent's system prompt and tools, since the reasoning that it inherits is valid only with them.
    const inherited = forkOf && rollout.state.agent(forkOf).spawned.prefix;
    const effort = effortFor(modelOf(agent), agent.role.effort ?? settings.effort);
    return { effort, prefix: inherited ?? this.#prefixOf(agent) };
  }

  async prepare(agent: WorkerAgent): Promise<PreparedWorker> {
    const { address } = agent;
    const { thread, start } =
      address === ROOT ? { thread: 0, start: startAgent } : await this.deps.shards.choose(address);
    return { thread, start: (spec, port) => this.#start(agent, spec, port, start) };
  }

  isFreeRestart(cause: unknown): boolean {
    return cause instanceof ShardDeath && cause.wasShared;
  }

  compact(agent: WorkerAgent, spec: WorkerSpec, port: WorkerPort, focus: string | undefined): RunningWorker<void> {
    return this.#start(agent, spec, port, (...parts) => startCompaction(...parts, focus));
  }

  #start<Result>(
    agent: WorkerAgent,
    spec: WorkerSpec,
    workerPort: WorkerPort,
    start: (spec: AgentSpec, port: AgentPort) => RunningWorker<Result>,
  ): RunningWorker<Result> {
    const { port, revoke } = revocable(createAgentPort(agent, workerPort, this.deps));
    const running = start(this.#buildSpec(agent, spec), port);
    const outcome = running.outcome.finally(() => revoke().then(() => this.deps.requests.settle(agent)));
    return { ...running, outcome };
  }

  #buildSpec(agent: WorkerAgent, spec: WorkerSpec): AgentSpec {
    const { rollout, settings, toolLimits } = this.deps;
    const { limits } = settings;
    const { effort, spawned, externalSession } = rollout.state.agent(agent.address);
    const model = modelOf(agent);
    return {
      ...(externalSession ? withExternalWorkRecapped(spec) : spec),
      model,
      effort: effortFor(model, effort),
      purpose: spawned.isReviewer ? 'review' : rollout.state.header?.draft ? 'plan' : 'turn',
      prefix: rollout.state.prefix(spawned.prefix ?? ''),
      retryPolicy: {
        retries: limits.request_retries,
        idleSeconds: model.local?.idleSeconds ?? limits.stream_idle_seconds,
        longestWaitMs: this.deps.requests.longestWaitOf(agent),
      },
      compactAt: limits.compact_at,
      toolLimits,
      approvals: { ...this.deps.policy, mayLeaveSandbox: this.#mayLeaveSandbox(agent) },
      hookedTools: this.deps.hooks.hookedTools,
    };
  }

  #prefixOf(agent: WorkerAgent): string {
    const { role } = agent;
    const mayEdit = role.tools.includes(EDIT) && !role.readOnly.includes(EDIT);
    const ids = this.#prefixIds.get(role) ?? {};
    this.#prefixIds.set(role, ids);
    return mayEdit && knowsPatches(modelOf(agent).id)
      ? (ids.withPatch ??= this.#recordPrefix({ ...role, tools: [...role.tools, PATCH] }, agent))
      : (ids.plain ??= this.#recordPrefix(role, agent));
  }

  #mayLeaveSandbox({ address }: WorkerAgent): boolean {
    const { policy, settings } = this.deps;
    return address === ROOT && policy.isChat === true && settings.sandbox.mode !== 'off';
  }

  /** Returns the id of the role's system prompt and tool list, and records them if they are new. */
  #recordPrefix(role: Role, agent: WorkerAgent): string {
    const { rollout, roles, skills, memory, mcp } = this.deps;
    const lacking = [skills.all.length === 0 && 'skill', !memory && 'memory'];
    const builtIn = toolsNamed(role.tools.filter((name) => !lacking.includes(name))).map((tool) =>
      tool.spec(this.#mayLeaveSandbox(agent)),
    );
    const served = mcp?.tools.filter((tool) => grantsMcpTool(role, tool)) ?? [];
    const prefix = {
      system: systemPrompt(role, roles, skills.catalogue()),
      tools: [...builtIn, ...served.map(({ name, description, parameters }) => ({ name, description, parameters }))],
    };
    const id = createHash('sha256').update(JSON.stringify(prefix)).digest('hex').slice(0, 16);
    if (!rollout.state.prefixes.has(id))
      rollout.appendNoWait({ type: 'prefix', id, ...prefix, rolePrompt: role.prompt || undefined });
    return id;
  }
}
