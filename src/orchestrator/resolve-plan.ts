import { relative } from 'node:path';
import type { Roles } from '../context/roles.ts';
import { MycoError } from '../core/errors.ts';
import { modelOfFamily } from '../models/catalogue.ts';
import type { Model } from '../models/model.ts';
import { pricingFor } from '../models/worst-case.ts';
import { NO_GATE, NO_SETUP, type Task } from '../plan/plan.ts';
import type { ResolvedPlan, PlanTasks, TaskSpec } from '../rollout/plan-records.ts';
import { gatesOf, type Rules } from '../workspace/workspace.ts';
import { noGateWarnings } from './no-gate-warning.ts';
import { blamedOn, type PlanFile } from './plan-file.ts';
import { selectTasks } from './select-tasks.ts';
import { taskKey } from './land-once/task-key.ts';

export const DEFAULT_ATTEMPTS = 3;

/** What the user said on the command line. */
export interface PlanOverrides {
  only?: string[];
  setup?: string;
  verify?: string;
  attempts?: number;
  merge?: boolean;
  again?: boolean;
  hosts?: string[];
}

export interface ResolveContext {
  /** The root of the user's checkout. */
  project: string;
  /** The folder that the plan is started in. */
  cwd: string;
  roles: Roles;
  /** Gives the full name of that model, or of the session's own. Throws if it cannot be used. */
  chooseModel: (name: string | undefined, needsPrice: boolean) => Promise<string>;
  /** How many levels of agents there is room for. */
  depth: number;
  /** Whether a budget holds for all of it, so that every model must have a price. */
  isBudgeted: boolean;
  warn: (message: string) => void;
  /** Throws if there is no such host, or whoever asks for the plan may not use it. */
  checkHost: (name: string) => void;
}

/** Wishes win over the front matter, and that over `defaults`: the config, or the rules of the including plan. */
export async function resolvePlan(
  file: PlanFile,
  overrides: PlanOverrides,
  defaults: Rules,
  context: ResolveContext,
): Promise<ResolvedPlan> {
  const { plan } = file;
  const { tasks, warnings } = selectTasks(plan, overrides.only);
  const setup = overrides.setup ?? plan.settings.setup ?? defaults.setup;
  const rules = {
    setup: setup === '' ? NO_SETUP : setup,
    verify: (overrides.verify ?? plan.settings.verify ?? defaults.verify) || undefined,
    copy: plan.settings.copy ?? defaults.copy,
    protect: plan.settings.protect ?? defaults.protect,
  };
  for (const { line, message } of [...warnings, ...noGateWarnings(tasks, rules.verify, context.project)])
    context.warn(`${plan.file}:${line}: ${message}`);

  const { attempts = DEFAULT_ATTEMPTS, merge = true } = overrides;
  const pool = overrides.hosts && [...new Set(overrides.hosts)];
  for (const host of pool ?? []) context.checkHost(host);
  const orders: TaskSpec[] = [];
  for (const task of tasks) {
    try {
      const own = { ...context, isBudgeted: context.isBudgeted || task.budgetUsd !== undefined };
      if (task.host) context.checkHost(task.host);
      const allowed = task.host ? [task.host] : pool;
      const included = file.included.get(task.id);
      const subplan = included && (await resolvePlan(included, { attempts, hosts: allowed }, rules, oneLevelDown(own)));
      const { id, title, body, after, files, verify, run, timeoutSeconds, budgetUsd } = task;
      const worker = await workerFor(task, subplan, own);
      // The work of its own tasks comes together in its worktree, so that is not put where it could have to move.
      const hosts = subplan && !task.host ? undefined : allowed;
      const key = taskKey(context.project, { path: file.path, context: plan.context }, task);
      const order = { id, title, body, key, after, files, verify, run, timeoutSeconds, budgetUsd, hosts };
      orders.push({ ...order, ...worker, subplan });
    } catch (error) {
      throw task.model || task.role || task.plan || task.budgetUsd || task.host
        ? blamedOn(task, plan.file, error)
        : error;
    }
  }
  const wanted = new Set(tasks.map(({ id }) => id));
  const listed = plan.tasks.map(({ id, title, after, done, verify }) => {
    const state = done ? 'done' : wanted.has(id) ? 'open' : 'excluded';
    return { id, title, after, state, gated: gatesOf(rules, { verify }).length > 0 } as const;
  });
  return {
    name: plan.file,
    path: file.path,
    context: plan.context,
    startedIn: relative(context.project, context.cwd) || undefined,
    listed,
    tasks: orders,
    rules,
    attempts,
    hosts: pool,
    merge,
    again: overrides.again,
    landedBefore: landedIn(file, wanted),
  };
}

/** A subplan that is `running` has a commission of its own, which lists what has landed of it. */
function landedIn({ path, plan, included, landed }: PlanFile, running?: ReadonlySet<string>): PlanTasks[] {
  const tasks = plan.tasks.filter(({ id }) => landed?.has(id)).map(({ id, title }) => ({ id, title }));
  const inner = [...included].flatMap(([id, file]) => (running?.has(id) ? [] : landedIn(file)));
  return tasks.length > 0 ? [{ name: plan.file, path, tasks }, ...inner] : inner;
}

export function modelChooser(resolve: (name?: string) => Promise<Model>): ResolveContext['chooseModel'] {
  return async (name, needsPrice) => {
    const model = await resolve(name);
    if (needsPrice) pricingFor(model);
    return model.name;
  };
}

/** The commands that a plan and its subplans would run, apart from those that the user has `configured`. */
export function commandsOf({ rules, tasks }: ResolvedPlan, configured: Rules): string[] {
  const own = [rules.setup, rules.verify].filter(
    (command) => command !== NO_SETUP && command !== configured.setup && command !== configured.verify,
  );
  return [
    ...[...own, ...tasks.flatMap((task) => [task.run, task.verify === NO_GATE ? undefined : task.verify])].filter(
      (command) => command !== undefined,
    ),
    ...tasks.flatMap(({ subplan }) => (subplan ? commandsOf(subplan, configured) : [])),
  ];
}

/** The hosts that a task, or any task below it, may run on. */
export function hostsOf({ hosts = [], subplan }: TaskSpec): string[] {
  return [...new Set([...hosts, ...(subplan?.tasks.flatMap(hostsOf) ?? [])])];
}

function oneLevelDown(context: ResolveContext): ResolveContext {
  if (context.depth > 1) return { ...context, depth: context.depth - 1 };
  const hint = 'Raise it, or flatten the plans.';
  throw new MycoError('PlanInvalid', 'the tasks of this plan would be deeper than limits.depth allows.', { hint });
}

async function workerFor(
  task: Task,
  subplan: ResolvedPlan | undefined,
  { roles, chooseModel, isBudgeted }: ResolveContext,
): Promise<Pick<TaskSpec, 'role' | 'model'>> {
  if (task.run) return {};
  const role = roles.named(task.role);
  // A task that is a plan gets a worker only if its result is sent back, and needs no model if its own tasks need none.
  if (subplan && !task.model && !task.role)
    return { role: role.name, model: subplan.tasks.find((order) => order.model)?.model };
  const ofRole = async (wanted: string): Promise<string | undefined> =>
    wanted.includes('/') ? wanted : modelOfFamily(wanted, await chooseModel(undefined, false));
  return {
    role: role.name,
    model: await chooseModel(task.model ?? (role.model && (await ofRole(role.model))), isBudgeted),
  };
}
