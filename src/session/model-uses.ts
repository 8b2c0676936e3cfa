/* Lists the models that a run has yet to use, with where and how, so that external agents can be checked before it starts. */
import { childOf, ROOT, type Address } from '../core/address.ts';
import { LOCAL } from '../hosts/host.ts';
import type { ResolvedPlan, TaskSpec } from '../rollout/plan-records.ts';
import type { SessionState } from '../rollout/state.ts';

export interface ModelUse {
  model: string | undefined;
  /** Whether it may run on this machine. */
  isLocal: boolean;
  /** Whether a task's own budget covers it. */
  hasTaskBudget?: boolean;
}

/** The tasks that `myco retry` names, and the model that it gives them. With no `tasks`, it takes all that failed. */
export interface Retried {
  tasks?: string[];
  model?: string;
}

export function usesOfPlan({ tasks, reviewModel, hosts }: ResolvedPlan): ModelUse[] {
  return [{ model: reviewModel, isLocal: mayBeLocal(hosts) }, ...tasks.flatMap(usesOfTask)];
}

/** The models that a resumed or retried session has yet to use. `own` is the session's model from now on. */
export function usesOfSession(state: SessionState, own: string | undefined, retried?: Retried): ModelUse[] {
  if (state.header?.draft) return [{ model: own, isLocal: true }];
  const inPlace = (use: ModelUse): ModelUse => ({ ...use, model: use.model && state.modelInPlaceOf(use.model, own) });
  const names = retried?.tasks?.map((name) => name.replace(/^\//, '').split('/')[0]) ?? [];
  const usesLeft = (owner: Address, spec: TaskSpec): ModelUse[] => {
    const address = childOf(owner, spec.id);
    const { ending, status } = state.tasks.get(address) ?? {};
    const isNamed = names.length > 0 ? names.includes(spec.id) : status === 'failed';
    const isRetried = retried !== undefined && owner === ROOT && isNamed;
    const mayBeUnblocked = retried !== undefined && status === 'skipped';
    if (ending && !isRetried && !mayBeUnblocked) return [];
    if (!isRetried || !retried.model || spec.run)
      return usesOfTask({ ...spec, model: state.agents.get(address)?.model ?? spec.model }).map(inPlace);
    const others = usesOfTask({ ...spec, model: undefined, subplan: undefined }).map(inPlace);
    return [useBy(spec, retried.model), ...others];
  };
  return [...state.resolvedPlans].flatMap(([owner, { commission: plan }]) => {
    if (state.plans.get(owner)?.ending && !(retried && owner === ROOT)) return [];
    const specs = state.specsOf(owner, plan.tasks);
    return [...usesOfPlan({ ...plan, tasks: [] }).map(inPlace), ...specs.flatMap((spec) => usesLeft(owner, spec))];
  });
}

function usesOfTask(spec: TaskSpec): ModelUse[] {
  const { model, reviewModel, escalate = [], subplan, budgetUsd } = spec;
  const own = [model, reviewModel, ...escalate.map((each) => each.model)].map((name) => useBy(spec, name));
  if (!subplan) return own;
  // A task with a subplan has no `hosts` of its own if the subplan runs on a pool, so the subplan's hosts decide what is local.
  const uses = [...own.map((use) => ({ ...use, isLocal: mayBeLocal(subplan.hosts) })), ...usesOfPlan(subplan)];
  return uses.map((use) => ({ ...use, hasTaskBudget: use.hasTaskBudget || budgetUsd !== undefined }));
}

function useBy({ hosts, budgetUsd }: TaskSpec, model: string | undefined): ModelUse {
  return { model, isLocal: mayBeLocal(hosts), hasTaskBudget: budgetUsd !== undefined };
}

function mayBeLocal(hosts: string[] = [LOCAL]): boolean {
  return hosts.includes(LOCAL);
}
