import { modellessRole } from '../context/roles.ts';
import { childOf, type Address } from '../core/address.ts';
import { isExpected, MycoError } from '../core/errors.ts';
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

  /** Resolves the role and the models of each task that is yet to get its agent, and throws if one cannot be used. */
  async prepare(tasks: TaskSpec[]): Promise<void> {
    const { rollout, supervisor } = this.deps;
    for (const task of tasks) {
      const address = childOf(this.owner, task.id);
      // A task that has ended needs no worker, and this machine may have no key for its model. A restored agent has its worker.
      if (!rollout.state.tasks.get(address)?.ending) await this.#resolve(task, !supervisor.registry.has(address));
    }
  }

  async prepareEdited(tasks: TaskSpec[]): Promise<void> {
    for (const task of tasks)
      await this.#resolve(task, true).catch((error: unknown) => {
        throw isExpected(error) ? this.deps.explainRefusedEdit(task.id, MycoError.from(error)) : error;
      });
  }

  /** Gives the agent of an edited task its new role, model, hosts and budget, unless its worker already has a conversation. */
  respawn(task: TaskSpec): void {
    const { rollout, supervisor } = this.deps;
    const address = childOf(this.owner, task.id);
    if (supervisor.registry.has(address) && !rollout.state.task(address).hasPrompt)
      supervisor.respawn(this.#optionsOf(task, supervisor.registry.get(address).priority));
  }

  register(task: TaskSpec, priority: number): LiveAgent {
    const { rollout, supervisor } = this.deps;
    const { after, subplan } = task;
    const agent = supervisor.register(this.#optionsOf(task, priority));
    supervisor.update(agent, { blockedBy: after.map((other) => childOf(this.owner, other)) });
    supervisor.update(agent, {
      isRunningPlan: subplan !== undefined && !rollout.state.plans.get(agent.address)?.ending,
    });
    return agent;
  }

  async #resolve({ id, role, model, reviewModel, escalate = [] }: TaskSpec, needsWorker: boolean): Promise<void> {
    for (const name of [reviewModel, ...escalate.map((each) => each.model)])
      if (name) await modelNamed(name, this.deps);
    if (role === undefined) this.#workers.delete(id);
    else if (needsWorker)
      this.#workers.set(id, {
        role: this.deps.roles.named(role),
        model: model ? await modelNamed(model, this.deps) : undefined,
      });
  }

  #optionsOf(task: TaskSpec, priority: number): AgentOptions {
    const { id, budgetUsd } = task;
    const worker = this.#workers.get(id) ?? { role: modellessRole('command') };
    return {
      address: childOf(this.owner, id),
      ...worker,
      priority,
      budgetUsd,
      hasOwnFolder: true,
      hosts: hostsOf(task),
    };
  }
}

/** Resolves a model that a resolved plan names. One that was the session's default stands for the present default. */
export function modelNamed(name: string, { resolveModel, rollout }: OrchestratorDeps): Promise<Model> {
  return resolveModel(name === DEFAULT_MODEL ? undefined : rollout.state.modelInPlaceOf(name));
}
