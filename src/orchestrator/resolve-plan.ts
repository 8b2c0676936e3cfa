import { relative } from 'node:path';
import { chosenModel } from '../config/agent-choice.ts';
import type { Roles } from '../context/roles.ts';
import type { Effort } from '../core/messages.ts';
import type { FailFirst } from '../core/evidence.ts';
import { MycoError } from '../core/errors.ts';
import { modelOfFamily } from '../models/catalogue.ts';
import type { Model } from '../models/model.ts';
import { requireCountableCost } from '../models/worst-case.ts';
import { withCheckedOrder, type CheckedOrder } from '../plan/checked-order.ts';
import { meansNoGate } from '../plan/fields.ts';
import { NO_GATE, NO_SETUP, type Task } from '../plan/plan.ts';
import type { ResolvedPlan, PlanTasks, TaskSpec } from '../rollout/plan-records.ts';
import { gatesOf, type Rules } from '../workspace/workspace.ts';
import { noGateWarnings } from './no-gate-warning.ts';
import { atTaskLine, type PlanFile, type PlanReader } from './plan-file.ts';
import { selectTasks } from './select-tasks.ts';
import { taskKey } from './land-once/task-key.ts';

export const DEFAULT_ATTEMPTS = 3;
/** Stands for the default model of whichever machine runs the task. No real model has a name without a provider. */
export const DEFAULT_MODEL = 'default';

/** What a plan has unless it says otherwise: the config's `[orchestrate]`, or the settings of the plan that includes it. */
export interface PlanDefaults extends Rules {
  agent?: string;
  accept?: string;
  review?: boolean | string;
  fail_first: FailFirst;
  escalate?: string[];
}

/** The plan's options from the command line. */
export interface PlanOverrides {
  only?: string[];
  order?: 'declared' | 'sequential';
  setup?: string;
  verify?: string;
  attempts?: number;
  merge?: boolean;
  again?: boolean;
  hosts?: string[];
  review?: boolean | string;
  strict?: boolean;
  /** Gives a task that has no `escalate` one fresh try on its own model, at this effort. */
  lastEffort?: Effort;
  /** Replaces the order that the parser guessed. */
  checkedOrder?: CheckedOrder;
}

export interface ResolveContext extends PlanReader {
  /** The root of the user's checkout. */
  project: string;
  roles: Roles;
  /** Resolves with the full name of the named model, or of the session's model. Throws if the model cannot be used. */
  chooseModel: (name: string | undefined, needsPrice: boolean) => Promise<string>;
  /** How many more levels of agents `limits.depth` allows. */
  depth: number;
  /** Whether a budget covers the whole plan, so that every model must have a price. */
  isBudgeted: boolean;
  warn: (message: string) => void;
  /** Throws if there is no such host, or whoever asks for the plan may not use it. */
  checkHost: (name: string) => void;
}

/**
 * Validates a plan and decides each task's role, model and hosts. `overrides` win over the front
 * matter, which wins over `defaults`: the config, or the rules of the including plan.
 */
export async function resolvePlan(
  file: PlanFile,
  overrides: PlanOverrides,
  defaults: PlanDefaults,
  context: ResolveContext,
): Promise<ResolvedPlan> {
  const plan = (overrides.checkedOrder && withCheckedOrder(file.plan, overrides.checkedOrder)) ?? file.plan;
  const { tasks, warnings } = selectTasks(plan, overrides.only);
  const setup = overrides.setup ?? plan.settings.setup ?? defaults.setup;
  const rules = {
    setup: setup === '' ? NO_SETUP : setup,
    verify: (overrides.verify ?? plan.settings.verify ?? defaults.verify) || undefined,
    copy: plan.settings.copy ?? defaults.copy,
    protect: plan.settings.protect ?? defaults.protect,
    strict: overrides.strict ?? plan.settings.strict ?? defaults.strict,
  };
  const {
    fail_first: failFirst = defaults.fail_first,
    agent = defaults.agent,
    accept = defaults.accept,
    escalate = defaults.escalate,
  } = plan.settings;
  const reviewsNothing = overrides.review === false;
  const review = reviewWith(overrides.review, plan.settings.review ?? defaults.review);
  for (const { line, message } of [...warnings, ...noGateWarnings(tasks, rules.verify, context.project)])
    context.warn(`${plan.file}:${line}: ${message}`);

  const { attempts = DEFAULT_ATTEMPTS, merge = true } = overrides;
  const pool = overrides.hosts && [...new Set(overrides.hosts)];
  for (const host of pool ?? []) context.checkHost(host);
  const specs: TaskSpec[] = [];
  for (const task of tasks) {
    try {
      const own = { ...context, isBudgeted: context.isBudgeted || task.budgetUsd !== undefined };
      if (task.host) context.checkHost(task.host);
      const allowed = task.host ? [task.host] : pool;
      const included = file.included.get(task.id);
      const taskReview = reviewsNothing ? false : reviewWith(task.review, review);
      const taskFailFirst = task.failFirst ?? failFirst;
      const inherited = {
        ...rules,
        agent: task.agent ?? agent,
        review: taskReview,
        fail_first: taskFailFirst,
        escalate: task.escalate ?? escalate,
      };
      const flags = {
        attempts,
        hosts: allowed,
        review: reviewsNothing ? false : undefined,
        strict: overrides.strict,
        lastEffort: overrides.lastEffort,
      };
      const subplan = included && (await resolvePlan(included, flags, inherited, oneLevelDown(own)));
      const { id, title, body, after, files, verify, run, timeoutSeconds, budgetUsd } = task;
      const worker = await chooseWorker(task, subplan, agent, own);
      // A task with a subplan stays off the host pool: a pooled task may move to another host, but the subplan merges into its worktree.
      const hosts = subplan && !task.host ? undefined : allowed;
      const key = taskKey(context.project, { path: file.path, context: plan.context }, task);
      const { statedFiles: stated = [] } = task;
      const statedFiles = files.every((path) => stated.includes(path)) ? undefined : stated;
      const spec = { id, title, body, key, after, files, statedFiles, verify, run, timeoutSeconds, budgetUsd, hosts };
      const reviewModel = worker.model === undefined ? undefined : await chooseReviewer(taskReview, worker.model, own);
      const successors = await chooseSuccessors(inherited.escalate, worker.model, overrides.lastEffort, own);
      specs.push({ ...spec, ...worker, escalate: successors, reviewModel, failFirst: taskFailFirst, subplan });
    } catch (error) {
      throw task.agent ||
        task.model ||
        task.role ||
        task.plan ||
        task.budgetUsd ||
        task.host ||
        task.review ||
        task.escalate
        ? atTaskLine(task, plan.file, error)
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
    tasks: specs,
    rules,
    accept: accept && !meansNoGate(accept) ? accept : undefined,
    reviewModel: specs.length > 0 ? await chooseReviewer(review, chosenModel({ agent }), context) : undefined,
    agent,
    failFirst,
    review,
    escalate,
    earlierReports: file.reports?.length ? file.reports : undefined,
    attempts,
    hosts: pool,
    merge,
    asked: {
      only: overrides.only,
      order: overrides.order,
      review: overrides.review,
      lastEffort: overrides.lastEffort,
      checkedOrder: overrides.checkedOrder,
      stamp: file.stamp,
    },
    again: overrides.again,
    landedBefore: landedIn(file, wanted),
  };
}

/** Applies one `review` setting over another. A plain `true` keeps the model that the other names. */
function reviewWith(own: boolean | string | undefined, inherited: boolean | string = false): boolean | string {
  return own === true ? inherited || true : (own ?? inherited);
}

/** The model that a `review` setting asks for. Unless it names one, that is the `author`'s, or else the session's. */
async function chooseReviewer(
  review: boolean | string,
  author: string | undefined,
  { chooseModel, isBudgeted }: ResolveContext,
): Promise<string | undefined> {
  return review ? chooseModel(review === true ? author : review, isBudgeted) : undefined;
}

async function chooseSuccessors(
  names: string[] | undefined,
  author: string | undefined,
  lastEffort: Effort | undefined,
  { chooseModel, isBudgeted }: ResolveContext,
): Promise<TaskSpec['escalate']> {
  if (author === undefined) return undefined;
  if (!names) return lastEffort && [{ model: author, effort: lastEffort }];
  return Promise.all(names.map(async (name) => ({ model: await chooseModel(name, isBudgeted) })));
}

/** The tasks of a plan and its subplans that landed in an earlier run. A `running` subplan is left out: its own resolved plan lists them. */
function landedIn({ path, plan, included, landed }: PlanFile, running?: ReadonlySet<string>): PlanTasks[] {
  const tasks = plan.tasks.filter(({ id }) => landed?.has(id)).map(({ id, title }) => ({ id, title }));
  const inner = [...included].flatMap(([id, file]) => (running?.has(id) ? [] : landedIn(file)));
  return tasks.length > 0 ? [{ name: plan.file, path, tasks }, ...inner] : inner;
}

export function modelChooser(resolve: (name?: string) => Promise<Model>): ResolveContext['chooseModel'] {
  return async (name, needsPrice) => {
    const model = await resolve(name);
    if (needsPrice) requireCountableCost(model);
    return model.name;
  };
}

/** The commands that a plan and its subplans would run, apart from those that the user has `configured`. */
export function commandsOf({ rules, accept, tasks }: ResolvedPlan, configured: PlanDefaults): string[] {
  const trusted = [NO_SETUP, configured.setup, configured.verify, configured.accept];
  const own = [rules.setup, rules.verify, accept].filter((command) => !trusted.includes(command));
  const ofTasks = tasks.flatMap(({ run, verify }) => [run, verify === NO_GATE ? undefined : verify]);
  const ofSubplans = tasks.flatMap(({ subplan }) => (subplan ? commandsOf(subplan, configured) : []));
  return [...own, ...ofTasks, ...ofSubplans].filter((command) => command !== undefined);
}

/** Every model that a task names, also in its nested plan. */
export function modelsOf({ model, reviewModel, escalate = [], subplan }: TaskSpec): (string | undefined)[] {
  return [
    model,
    ...escalate.map((each) => each.model),
    reviewModel,
    subplan?.reviewModel,
    ...(subplan?.tasks.flatMap(modelsOf) ?? []),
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

async function chooseWorker(
  task: Task,
  subplan: ResolvedPlan | undefined,
  planAgent: string | undefined,
  { roles, chooseModel, isBudgeted }: ResolveContext,
): Promise<Pick<TaskSpec, 'role' | 'model'>> {
  if (task.run) return {};
  const role = roles.named(task.role);
  // A task that is a subplan gets a worker only if its result is rejected, and needs no model if none of its tasks does.
  if (subplan && !task.agent && !task.model && !task.role)
    return { role: role.name, model: subplan.tasks.find((spec) => spec.model)?.model };
  const usual = chosenModel({ agent: planAgent });
  const resolveFamily = async (name: string): Promise<string | undefined> =>
    name.includes('/') ? name : modelOfFamily(name, await chooseModel(usual, false));
  const wanted = chosenModel(task) ?? (role.model && (await resolveFamily(role.model))) ?? usual;
  return { role: role.name, model: await chooseModel(wanted, isBudgeted) };
}

/** Takes each model's name as it is written, for a plan whose models are resolved on other machines. */
export function modelsAsNamed(ownModel = DEFAULT_MODEL): ResolveContext['chooseModel'] {
  return async (name = ownModel) => name;
}
