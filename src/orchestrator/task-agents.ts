import { modellessRole } from '../context/roles.ts';
import { childOf, type Address } from '../core/address.ts';
import type { Model } from '../models/model.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { AgentOptions } from '../supervisor/supervisor.ts';
import type { OrchestratorDeps } from './orchestrator-deps.ts';
import { DEFAULT_MODEL, hostsOf } from './resolve-plan.ts';

/** Puts the agents of a plan's tasks in the tree, as children of `owner`. */
export class TaskAgents {
  readonly #workers = new Map<string, Pick<AgentOptions, 'role' | 'model'>>();

  constructor(
    private readonly owner: Address,
    private readonly deps: OrchestratorDeps,
  ) {}

  /** Resolves the role and the models of each task, and throws if one cannot be used. */
  async prepare(tasks: TaskSpec[]): Promise<void> {
    const { roles, rollout, supervisor } = this.deps;
    for (const { id, role, model, reviewModel } of tasks) {
      const address = childOf(this.owner, id);
      // A task that has ended needs no worker, and this machine may have no key for its model.
      if (rollout.state.tasks.get(address)?.ending) continue;
      if (reviewModel) await modelNamed(reviewModel, this.deps);
      // A restored agent has its worker already.
      if (role === undefined || supervisor.registry.has(address)) continue;
      this.#workers.set(id, { role: roles.named(role), model: model ? await modelNamed(model, this.deps) : undefined });
    }
  }

  register(task: TaskSpec, priority: number): LiveAgent {
    const { rollout, supervisor } = this.deps;
    const { id, after, subplan, budgetUsd } = task;
    const address = childOf(this.owner, id);
    const worker = this.#workers.get(id) ?? { role: modellessRole('command') };
    const agent = supervisor.register({
      address,
      ...worker,
      priority,
      budgetUsd,
      hasOwnFolder: true,
      hosts: hostsOf(task),
    });
    supervisor.update(agent, { blockedBy: after.map((other) => childOf(this.owner, other)) });
    supervisor.update(agent, { isRunningPlan: subplan !== undefined && !rollout.state.plans.get(address)?.ending });
    return agent;
  }
}

/** Resolves a model that a resolved plan names. One that was the session's default stands for the present default. */
export function modelNamed(name: string, { resolveModel, rollout }: OrchestratorDeps): Promise<Model> {
  return resolveModel(name === DEFAULT_MODEL ? undefined : rollout.state.modelInPlaceOf(name));
}
