/* The user's side of changing a plan that runs on a fleet. A change is recorded here first, and then told to the workflow. */

import { agentNameIn } from '../../config/agent-choice.ts';
import { AGENT_PREFIX } from '../../config/agent-profiles.ts';
import type { Config } from '../../config/config.ts';
import { childOf, ROOT } from '../../core/address.ts';
import { MycoError } from '../../core/errors.ts';
import { resolveExternalAgent } from '../../models/external-agent.ts';
import { PlanEdits } from '../../orchestrator/plan-edits.ts';
import { modelsAsNamed, type ResolveContext } from '../../orchestrator/resolve-plan.ts';
import type { ResolvedPlan, TaskSpec } from '../../rollout/plan-records.ts';
import type { Rollout } from '../../rollout/rollout.ts';
import type { SessionState } from '../../rollout/state.ts';
import { contextWithoutModels } from '../../session/plan.ts';
import type { Preflight } from '../../session/preflight.ts';
import { recordSpawn } from '../../supervisor/agent-records.ts';
import type { Revision } from '../git/revision.ts';

/** Resolves a plan's models and hosts for a fleet: models are not checked, since only fleet workers need keys, and hosts are refused. */
export function fleetLookups(ownModel: string): Pick<ResolveContext, 'chooseModel' | 'checkHost'> {
  return {
    chooseModel: modelsAsNamed(ownModel),
    checkHost(name) {
      const hint = 'Leave out the hosts, and start `myco worker` on each of them.';
      const message = `A fleet's tasks run on its workers, so none can be put on the host "${name}".`;
      throw new MycoError('UsageInvalid', message, { hint });
    },
  };
}

/**
 * Throws for a model whose provider or external agent is unknown, since every fleet worker would probably refuse its task. One that
 * is missing from the local config still counts as known if a task of the run uses it. Keys are not checked here.
 */
export function refuseIfUnknownProvider(model: string, config: Config, { agents }: SessionState): void {
  const agentOf = (name: string | null): string | false => name?.startsWith(AGENT_PREFIX) === true && agentNameIn(name);
  const isAgentInUse =
    agentOf(model) && [...agents.values()].some(({ spawned }) => agentOf(spawned.model) === agentOf(model));
  if (isAgentInUse || resolveExternalAgent(model, config)) return;
  const providerOf = (name: string | null): string[] => /^([^/]+)\/./.exec(name ?? '')?.slice(1) ?? [];
  const inUse = [...agents.values()].flatMap(({ spawned }) => providerOf(spawned.model));
  const known = [...new Set([...config.providers.keys(), ...inUse, 'script'])];
  if (providerOf(model).some((provider) => known.includes(provider))) return;
  throw new MycoError('ConfigInvalid', `The model "${model}" names no provider that is known here.`, {
    hint: `Write it as PROVIDER/ID, with one of ${known.join(', ')}; or add its provider to the config on this machine too.`,
  });
}

/** Records the agent of a task, which the journals of a fleet do not create. */
export function recordTaskAgent({ id, role = 'command', model }: TaskSpec, rollout: Rollout): void {
  recordSpawn(rollout, { agent: childOf(ROOT, id), role, model: model ?? null, readOnly: [], ownPlace: true });
}

export async function editsOnFleet(
  plan: ResolvedPlan,
  ownModel: string,
  preflight: Preflight,
  rollout: Rollout,
): Promise<PlanEdits> {
  const isBudgeted = rollout.state.terms.budgetUsd !== undefined;
  const context = { ...(await contextWithoutModels(preflight)), ...fleetLookups(ownModel), isBudgeted };
  const respawn = (spec: TaskSpec): void => {
    if (!rollout.state.tasks.get(childOf(ROOT, spec.id))?.hasPrompt) recordTaskAgent(spec, rollout);
  };
  return new PlanEdits({
    owner: ROOT,
    plan,
    rollout,
    context,
    agents: { prepareEdited: async () => undefined, respawn },
  });
}

/** The plan as the records have it now, or undefined if the user has changed nothing. */
export function revisionOf(first: ResolvedPlan, state: SessionState): Revision | undefined {
  const tasks = state.specsOf(ROOT, first.tasks);
  const facts = state.plans.get(ROOT);
  const retries = tasks
    .flatMap(({ id }) => state.task(childOf(ROOT, id)).retries)
    .flatMap(({ seq: _seq, time: _time, ...entry }) => (entry.cause === 'user' ? entry : []));
  if (!facts || (retries.length + facts.changed.size === 0 && tasks.length === first.tasks.length)) return undefined;
  const listed = facts.started.tasks.map(({ task: _task, ...listing }) => listing);
  return { plan: { ...first, tasks, listed }, retries };
}
