import { BUILT_IN_AGENT_NAMES } from '../config/agent-profiles.ts';
import { loadConfig, type Config } from '../config/config.ts';
import { locate, type Locations } from '../config/locations.ts';
import { MycoError, orElse } from '../core/errors.ts';
import { withoutLanded } from '../orchestrator/land-once/landed-tasks.ts';
import { noGateWarnings } from '../orchestrator/no-gate-warning.ts';
import { readPlanFile } from '../orchestrator/plan-file.ts';
import { selectTasks } from '../orchestrator/select-tasks.ts';
import { forecastWaves, type Forecast } from '../plan/waves.ts';
import type { Dialect, IgnoredBox, PlanWarning } from '../plan/plan.ts';
import { checkOptions, type PlanOptions } from '../session/options.ts';

/** What a dry run shows of a plan. The waves, the critical path and the shared files cover only the selected tasks. */
export interface PlanPreview extends Forecast {
  dialect: Dialect;
  /** Every task of the plan in file order, including the tasks that are done. */
  tasks: {
    id: string;
    title: string;
    line: number;
    done: boolean;
    /** The task commit, if the task is open in the file but has already landed. It then counts as done. */
    landedAs?: string;
    /** Whether the task runs only when `only` names it. */
    optional: boolean;
    /** Why the task is optional. */
    reason?: string;
    /** Whether a run with the same options would start the task. */
    selected: boolean;
    after: string[];
    /** The dependencies in `after`, grouped by reason. */
    edges: { after: string[]; reason: string }[];
    files: string[];
    verify?: string;
    host?: string;
    /** The external agent that the task names. */
    agent?: string;
  }[];
  /** The gate of every task. */
  verify?: string;
  /** The external agent of the tasks that name no agent or model. */
  agent?: string;
  ignored: IgnoredBox[];
  warnings: PlanWarning[];
  /** With `overnight`: what the run will do and the most that it can spend, in sentences. */
  overnight?: string[];
}

/** How a plan will be read. It needs no model, and no config unless `overnight` is set, and looks in git only for what has landed. */
export async function previewPlan(query: PlanOptions): Promise<PlanPreview> {
  checkOptions(query);
  const { cwd = process.cwd(), env = process.env } = query;
  const locations = locate(cwd, env);
  const config = configIfValid(locations, env);
  const agents = config ? [...config.agents.keys()] : BUILT_IN_AGENT_NAMES;
  const file = readPlanFile(query.plan, { cwd, agents }, query.order);
  const configured = config?.settings.orchestrate;
  const usualAgent = file.plan.settings.agent ?? (env.MYCO_MODEL ? undefined : configured?.agent);
  const { plan, landed } = query.again ? file : await withoutLanded(file, { locations, env });
  const { tasks, warnings } = selectTasks(plan, query.only);
  const selected = new Set(tasks.map(({ id }) => id));
  const verify = (query.verify ?? plan.settings.verify ?? configured?.verify) || undefined;
  return {
    dialect: plan.dialect,
    tasks: plan.tasks.map((task) => ({
      id: task.id,
      title: task.title,
      line: task.line,
      done: task.done,
      landedAs: landed?.get(task.id),
      optional: task.optionalReason !== undefined,
      reason: task.optionalReason,
      selected: selected.has(task.id),
      after: task.after,
      edges: task.waits.map(({ after, reason }) => ({ after, reason })),
      files: task.files,
      verify: task.verify,
      host: task.host,
      agent: task.agent,
    })),
    ...forecastWaves(tasks),
    verify,
    agent: query.agent ?? (query.model ? undefined : usualAgent),
    ignored: plan.ignored,
    warnings: [...warnings, ...noGateWarnings(tasks, verify, locations.project)],
    overnight: query.overnight ? await (await import('../session/overnight-briefing.ts')).briefNight(query) : undefined,
  };
}

function configIfValid(locations: Locations, env: NodeJS.ProcessEnv): Config | undefined {
  const read = (): Config => loadConfig(locations, env, {});
  return orElse(undefined, read, (error) => error instanceof MycoError);
}
