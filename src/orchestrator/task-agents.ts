import { modellessRole } from '../context/roles.ts';
import { childOf, type Address } from '../core/address.ts';
import type { TaskSpec } from '../rollout/plan-records.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { AgentOptions } from '../supervisor/supervisor.ts';
import type { OrchestratorDeps } from './orchestrator-deps.ts';
import { hostsOf } from './resolve-plan.ts';

/**
 * Resolves the role and the model of each task, and throws if one cannot be used. Resolves with the function that puts a task's agent
 * in the tree, as a child of `owner`.
 */
export async function prepareTaskAgents(
  owner: Address,
  tasks: TaskSpec[],
  { roles, resolveModel, rollout: { state }, supervisor }: OrchestratorDeps,
): Promise<(task: TaskSpec, priority: number) => LiveAgent> {
  const workers = new Map<string, Pick<AgentOptions, 'role' | 'model'>>();
  for (const { id, role, model } of tasks) {
    const address = childOf(owner, id);
    // A restored agent has its worker already. A task that has ended needs none, and this machine may have no key for its model.
    if (role === undefined || supervisor.registry.has(address) || state.tasks.get(address)?.ending) continue;
    workers.set(id, {
      role: roles.named(role),
      model: model ? await resolveModel(state.modelInPlaceOf(model)) : undefined,
    });
  }
  return (task, priority) => {
    const { id, after, subplan, budgetUsd } = task;
    const address = childOf(owner, id);
    const worker = workers.get(id) ?? { role: modellessRole('command') };
    const agent = supervisor.register({
      address,
      ...worker,
      priority,
      budgetUsd,
      hasOwnFolder: true,
      hosts: hostsOf(task),
    });
    supervisor.update(agent, { blockedBy: after.map((other) => childOf(owner, other)) });
    supervisor.update(agent, { isRunningPlan: subplan !== undefined && !state.plans.get(address)?.ending });
    return agent;
  };
}
