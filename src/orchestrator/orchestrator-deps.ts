import type { Roles } from '../context/roles.ts';
import type { MycoError } from '../core/errors.ts';
import type { Budget } from '../limits/budget.ts';
import type { Model } from '../models/model.ts';
import type { Approvals } from '../supervisor/approvals.ts';
import type { ResolveContext } from './resolve-plan.ts';
import type { TaskDriversDeps } from './task-drivers.ts';
import type { WorkspaceFactoryDeps } from './workspace-factory.ts';
import type { ApprovalPolicy } from '../tools/approval-policy.ts';

export interface OrchestratorDeps extends WorkspaceFactoryDeps, Omit<TaskDriversDeps, 'modelNamed'> {
  roles: Roles;
  resolveModel: (name?: string) => Promise<Model>;
  /** Names the models of an edited plan, in the way that they were named when it was first read. */
  chooseModel: ResolveContext['chooseModel'];
  /** The error to show when an edit of the running plan gives a task a role or model that cannot be used. `error` is the cause. */
  explainRefusedEdit: (taskId: string, error: MycoError) => MycoError;
  /** The external agents that a plan may choose. */
  agentNames: readonly string[];
  approvals: Approvals;
  policy: ApprovalPolicy;
  budget: Budget;
  env: NodeJS.ProcessEnv;
}
