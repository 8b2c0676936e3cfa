import { unmanned, type Roles } from '../context/roles.ts';
import { MycoError } from '../core/errors.ts';
import { modelOfFamily } from '../models/catalogue.ts';
import type { Model } from '../models/model.ts';
import type { Task } from '../plan/plan.ts';
import type { Rules } from '../workspace/workspace.ts';
import { blamedOn, type PlanFile } from './plan-file.ts';
import { selectTasks } from './selection.ts';
import type { StaffedTask } from './task-runner.ts';

export const DEFAULT_ATTEMPTS = 3;

/** A plan that has been read and checked, with all the plans that it includes, and how to run it. */
export interface Commission {
  file: PlanFile;
  tasks: StaffedTask[];
  /** By the id of the task that includes each. */
  subplans: Map<string, Commission>;
  rules: Rules;
  attempts: number;
  /** False leaves the work on the integration branch. */
  merge: boolean;
}

/** What the user said on the command line. */
export interface Wishes {
  only?: string[];
  setup?: string;
  verify?: string;
  attempts?: number;
  merge?: boolean;
}

export interface Resources {
  roles: Roles;
  /** The model of that name, or the session's own. */
  model: (name?: string) => Promise<Model>;
  /** How many levels of agents there is room for. */
  depth: number;
  warn: (message: string) => void;
}

/** Wishes win over the front matter, and that over `defaults`: the config, or the rules of the including plan. */
export async function commissionOf(
  file: PlanFile,
  wishes: Wishes,
  defaults: Rules,
  resources: Resources,
): Promise<Commission> {
  const { plan } = file;
  const { tasks, warnings } = selectTasks(plan, wishes.only);
  for (const { line, message } of warnings) resources.warn(`${plan.file}:${line}: ${message}`);
  const rules = {
    setup: (wishes.setup ?? plan.settings.setup ?? defaults.setup) || undefined,
    verify: (wishes.verify ?? plan.settings.verify ?? defaults.verify) || undefined,
    copy: plan.settings.copy ?? defaults.copy,
    protect: plan.settings.protect ?? defaults.protect,
  };
  if (!rules.verify && tasks.some((task) => !task.verify && !task.plan)) {
    resources.warn(`${plan.file} has no gate, so work is accepted unchecked. Add \`verify:\` to it, or pass --verify.`);
  }

  const { attempts = DEFAULT_ATTEMPTS, merge = true } = wishes;
  const commission: Commission = { file, tasks: [], subplans: new Map(), rules, attempts, merge };
  for (const task of tasks) {
    try {
      const included = file.included.get(task.id);
      const subplan = included && (await commissionOf(included, { attempts }, rules, oneLevelDown(resources)));
      if (subplan) commission.subplans.set(task.id, subplan);
      commission.tasks.push(await staff(task, subplan, resources));
    } catch (error) {
      throw task.model || task.role || task.plan ? blamedOn(task, plan.file, error) : error;
    }
  }
  return commission;
}

/** The commands that a plan and its subplans would run, apart from those that come from the config. */
export function commandsOf({ file, tasks, subplans }: Commission): string[] {
  const { setup, verify } = file.plan.settings;
  const own = [setup, verify, ...tasks.flatMap((task) => [task.run, task.verify])].filter(
    (command) => command !== undefined,
  );
  return [...own, ...[...subplans.values()].flatMap(commandsOf)];
}

function oneLevelDown(resources: Resources): Resources {
  if (resources.depth > 1) return { ...resources, depth: resources.depth - 1 };
  const hint = 'Raise it, or flatten the plans.';
  throw new MycoError('PlanInvalid', 'the tasks of this plan would be deeper than limits.depth allows.', { hint });
}

async function staff(task: Task, subplan: Commission | undefined, { roles, model }: Resources): Promise<StaffedTask> {
  if (task.run) return { ...task, workerRole: unmanned('command'), workerModel: undefined };
  const role = roles.named(task.role);
  // A task that is a plan gets a worker only if its result is sent back, and needs no model if its own tasks need none.
  if (subplan && !task.model && !task.role) {
    return {
      ...task,
      workerRole: role,
      workerModel: subplan.tasks.find(({ workerModel }) => workerModel)?.workerModel,
    };
  }
  const ofRole = async (wanted: string): Promise<string | undefined> =>
    wanted.includes('/') ? wanted : modelOfFamily(wanted, (await model()).name);
  return {
    ...task,
    workerRole: role,
    workerModel: await model(task.model ?? (role.model && (await ofRole(role.model)))),
  };
}
