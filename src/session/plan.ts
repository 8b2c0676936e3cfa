import { join } from 'node:path';
import { rootRole } from '../context/roles.ts';
import { ROOT } from '../core/address.ts';
import { failure, MycoError } from '../core/errors.ts';
import { endedBy, type Outcome } from '../core/outcome.ts';
import type { Model } from '../models/model.ts';
import { readPlanFile, type PlanFile } from '../orchestrator/plan-file.ts';
import { PlanRun, recordPlan, type Commission, type PlanOutcome } from '../orchestrator/plan-run.ts';
import { selectTasks } from '../orchestrator/selection.ts';
import { LocalRunner } from '../orchestrator/local-runner.ts';
import type { Task } from '../plan/plan.ts';
import { Checks } from '../workspace/checks.ts';
import { GitWorkspace } from '../workspace/git-workspace.ts';
import { SharedFolder } from '../workspace/shared-folder.ts';
import { checkOptions, type PlanOptions } from './options.ts';
import { Session, type Run } from './session.ts';
import { Preflight } from './preflight.ts';

const DEFAULT_ATTEMPTS = 3;

/** Runs a plan, with its tasks as the children of a root that calls no model. */
export async function startPlan(options: PlanOptions): Promise<Run> {
  checkOptions(options);
  const file = readPlanFile(options.plan, options.cwd ?? process.cwd(), options.order);
  const preflight = new Preflight(options);
  const isolated = usesWorktrees(options, preflight);
  const { cwd, project } = preflight.locations;
  if (isolated && cwd !== project)
    preflight.say('info', 'Workers and gates start at the root of the repository, not in this folder.');
  const commission = await commissionOf(file, options, preflight);

  return Session.start(preflight, options, async (session) => {
    const { rollout, supervisor } = session;
    const run = commission.tasks.length > 0 ? await preparePlan(session, commission, isolated) : undefined;
    return async (signal) => {
      supervisor.register(ROOT, rootRole(cwd), undefined);
      rollout.note({ type: 'agent.started', agent: ROOT, thread: 0, folder: cwd });
      rollout.note({ type: 'agent.state', agent: ROOT, state: 'waiting' });
      const ending = await (run?.run(signal) ?? nothingToDo(session, commission));
      rollout.note({ type: 'agent.ended', agent: ROOT, outcome: outcomeOf(ending) });
      return ending;
    };
  });
}

function usesWorktrees({ isolation, merge }: PlanOptions, { locations }: Preflight): boolean {
  const isolated = locations.inGit && isolation !== 'none';
  if (!isolated && (isolation === 'worktree' || merge === false)) {
    const flag = merge === false ? '--no-merge' : '--isolation worktree';
    const why = locations.inGit ? '--isolation none turns them off' : `${locations.cwd} is not in a git repository`;
    throw new MycoError('UsageInvalid', `${flag} needs worktrees, and ${why}.`, { hint: `Leave out ${flag}.` });
  }
  return isolated;
}

/** Flags win over the front matter, and that over the config. */
async function commissionOf(file: PlanFile, options: PlanOptions, preflight: Preflight): Promise<Commission> {
  const { plan } = file;
  const { tasks, warnings } = selectTasks(plan, options.only);
  for (const { line, message } of warnings) preflight.say('warning', `${plan.file}:${line}: ${message}`);

  const defaults = preflight.config.settings.orchestrate;
  const rules = {
    setup: (options.setup ?? plan.settings.setup ?? defaults.setup) || undefined,
    verify: (options.verify ?? plan.settings.verify ?? defaults.verify) || undefined,
    copy: plan.settings.copy ?? defaults.copy,
    protect: plan.settings.protect ?? defaults.protect,
  };
  if (!rules.verify && tasks.some((task) => !task.verify)) {
    preflight.say(
      'warning',
      'The plan has no gate, so work is accepted unchecked. Add `verify:` to it, or pass --verify.',
    );
  }

  const models = new Map<string, Model>();
  for (const task of tasks.filter(({ run }) => !run)) models.set(task.id, await modelOf(task, plan.file, preflight));
  const { attempts = DEFAULT_ATTEMPTS, merge = true } = options;
  return { parent: ROOT, file, tasks, models, rules, attempts, merge };
}

async function modelOf(task: Task, file: string, preflight: Preflight): Promise<Model> {
  try {
    return await preflight.model(task.model);
  } catch (error) {
    if (!task.model || !(error instanceof MycoError)) throw error;
    throw new MycoError('PlanInvalid', `${file}:${task.line}: ${error.message}`, { hint: error.hint });
  }
}

async function preparePlan(session: Session, commission: Commission, isolated: boolean): Promise<PlanRun> {
  const { ref, preflight, rollout, mailboxes, supervisor, onFault } = session;
  const { warn } = rollout;
  const { project, cwd, home, inGit } = preflight.locations;
  const { rules, file } = commission;
  const host = session.host.api;
  const timeoutSeconds = preflight.config.settings.orchestrate.gate_seconds;
  const checks = new Checks(host, rollout, { ...session.toolLimits, timeoutSeconds });

  if (!inGit) warn('This is not a git repository, so tasks share the folder and nothing is committed.');
  const env = { MYCO_SESSION: ref.id, MYCO_SLOT: '0' };
  const common = {
    host,
    checks,
    rules,
    session: ref.id,
    planFile: file.path,
    home,
    scratch: join(ref.folder, 'work'),
    env,
    warn,
  };
  const workspace = isolated
    ? await GitWorkspace.open({ ...common, folder: project })
    : new SharedFolder({ ...common, folder: cwd });

  const background = { context: file.plan.context, documents: workspace.documents, rules };
  const parts = { session: ref.id, rollout, mailboxes, supervisor, workspace, checks, background, onFault };
  return new PlanRun(commission, workspace, new LocalRunner({ ...parts, maxAttempts: commission.attempts }), rollout);
}

async function nothingToDo({ rollout }: Session, commission: Commission): Promise<PlanOutcome> {
  await recordPlan(commission, null, rollout);
  return { status: 'done', landed: false, text: 'Nothing to do: every task is already ticked.' };
}

function outcomeOf({ status, text, error }: PlanOutcome): Outcome {
  return status === 'done'
    ? { status, summary: text, reported: false }
    : endedBy(error ?? failure('TasksFailed', text));
}
