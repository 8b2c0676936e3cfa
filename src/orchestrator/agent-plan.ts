/* A plan that an agent asks to run is held to that agent's own limits: what it may read, which hosts it may use, and what needs approval. */

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { AGENT_PREFIX } from '../config/agent-profiles.ts';
import { BASH } from '../context/roles.ts';
import { ROOT, type Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import { fromHome } from '../core/paths.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { ApprovalRequest } from '../rollout/records.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import { refuseIfNotGranted } from '../tool-runtime/caller.ts';
import { refusalByRule, rulingOn } from '../tools/approval-policy.ts';
import type { OrchestratorDeps } from './orchestrator-deps.ts';
import { withoutLanded } from './land-once/landed-tasks.ts';
import { readPlanFile, type PlanFile } from './plan-file.ts';
import { commandsOf, modelChooser, modelsOf, resolvePlan } from './resolve-plan.ts';

/** Reads and resolves a plan that `agent` asks to run. `depth` is how many levels of agents there is room for below `agent`. */
export async function resolveAgentPlan(
  agent: LiveAgent,
  name: string,
  depth: number,
  isAskedByModel: boolean,
  deps: OrchestratorDeps,
): Promise<{ plan: ResolvedPlan; warnings: string[] }> {
  const { locations, settings, roles, resolveModel, hostPool, budget } = deps;
  const warnings: string[] = [];
  const file = await withoutLanded(
    await readAs(agent, fromHome(name, deps.locations.userHome), isAskedByModel, deps),
    deps,
  );
  const plan = await resolvePlan(file, {}, settings.orchestrate, {
    project: locations.project,
    cwd: locations.cwd,
    agents: deps.agentNames,
    roles,
    chooseModel: modelChooser(resolveModel),
    depth,
    isBudgeted: budget.isBudgeted(agent),
    warn: (message) => void warnings.push(message),
    checkHost(host) {
      hostPool.config.settingsOf(host);
      refuseIfNotGranted(agent, host);
    },
  });
  return { plan, warnings };
}

/** Seeks approval for a plan's commands, as for a model's own, since a model may have written the plan. Resolves with any refusal. */
export async function seekPlanApproval(
  agent: Address,
  plan: ResolvedPlan,
  deps: OrchestratorDeps,
  signal: AbortSignal,
): Promise<string | null> {
  const { settings, locations, approvals, policy, supervisor } = deps;
  const ofCommands: ApprovalRequest[] = [];
  for (const command of new Set(commandsOf(plan, settings.orchestrate))) {
    const call = { tool: BASH, command: { line: command, isInFolder: true } };
    const ruling = rulingOn(call, policy, { folder: locations.project, writeRoot: locations.project });
    if (ruling?.effect === 'deny') return `\`${command}\`: ${refusalByRule(ruling)}`;
    if (ruling) ofCommands.push({ tool: BASH, input: { command }, action: command, reason: ruling.reason });
  }
  for (const request of [...ofCommands, ...requestsForAgents(agent, plan, deps)]) {
    supervisor.recordState(agent, 'await-approval');
    const refusal = await approvals.request(agent, request, signal);
    if (refusal) return `\`${request.action}\`: ${refusal}`;
  }
  return null;
}

/**
 * Approval requests for the external agents in a plan that a chat's model asks to run. Such an
 * agent's commands can read its sign-in, which the sandbox hides from the chat's model.
 */
function requestsForAgents(
  owner: Address,
  plan: ResolvedPlan,
  { supervisor, rollout }: OrchestratorDeps,
): ApprovalRequest[] {
  const isAskedByModel = rollout.state.agent(owner).spawned.callId !== undefined;
  if (!isAskedByModel || !supervisor.registry.get(ROOT).isChatRoot) return [];
  const models = new Set([plan.reviewModel, ...plan.tasks.flatMap(modelsOf)]);
  const reason = 'that agent works with your own sign-in';
  return [...models].flatMap((model) =>
    model?.startsWith(AGENT_PREFIX) ? { tool: 'orchestrate', input: { model }, action: `use ${model}`, reason } : [],
  );
}

/** Reads a plan with the rights of `reader`. A plan's text goes to its workers, so it could otherwise leak a file that the sandbox hides. */
async function readAs(
  reader: LiveAgent,
  name: string,
  isAskedByModel: boolean,
  deps: OrchestratorDeps,
): Promise<PlanFile> {
  const { locations, settings, sandbox, hostPool } = deps;
  const from = { cwd: locations.cwd, agents: deps.agentNames };
  const isRootConfined = settings.sandbox.mode === 'on' || (reader.isChatRoot && isAskedByModel);
  if (!reader.parent && !isRootConfined) return readPlanFile(name, from);
  const { api } = await sandbox.confine(hostPool.local, {
    folder: locations.cwd,
    writes: false,
    owner: reader.address,
  });
  const refuseIfHidden = async (path: string): Promise<void> => {
    if (!existsSync(path) || (await api.readFile({ path })) !== null) return;
    const message = `The sandbox hides ${path}, so it cannot be run. Put the plan in your folder.`;
    throw new MycoError('PermissionDenied', message);
  };
  const pathsOf = ({ path, included }: PlanFile): string[] => [path, ...[...included.values()].flatMap(pathsOf)];
  await refuseIfHidden(resolve(locations.cwd, name));
  const file = readPlanFile(name, from);
  await Promise.all(pathsOf(file).map(refuseIfHidden));
  return file;
}
