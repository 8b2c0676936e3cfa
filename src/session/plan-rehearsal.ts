import { rm } from 'node:fs/promises';
import { failure, MycoError, type ErrorInfo } from '../core/errors.ts';
import { paragraphs } from '../core/text.ts';
import type { ResolvedPlan } from '../rollout/plan-records.ts';
import type { Ending } from '../rollout/records.ts';
import type { BaseResult } from '../workspace/workspace.ts';
import { refuseUnfitAgents } from './external-agent-checks.ts';
import { usesOfPlan } from './model-uses.ts';
import { checkOptions, type PlanOptions } from './options.ts';
import { openUserPlan, resolveUserPlan, beginRootAssignment, usesWorktrees } from './plan.ts';
import type { Run } from './run.ts';
import { startSession } from './start.ts';

const ENDED = { text: '', landed: false, resumable: false };
const STOPPED = failure('Cancelled', 'The check was stopped.', { hint: 'Run it again.' });

/** Rehearses a plan with no model: its `setup`, gates and hooks, in a real worktree and sandbox. It leaves no session behind. */
export async function startCheck(options: PlanOptions): Promise<Run> {
  checkOptions(options);
  const { file, preflight } = openUserPlan(options);
  const isolated = usesWorktrees(options, preflight);
  const resolvedPlan = await resolveUserPlan(file, options, preflight);
  if (options.engine !== 'temporal') refuseUnfitAgents(usesOfPlan(resolvedPlan), preflight);

  const run = await startSession(preflight, options, { title: `Check: ${options.plan}` }, async (session) => {
    session.hooks.mute();
    const orchestrator = await session.orchestrator();
    return async () => {
      const { signal, end } = beginRootAssignment(session, preflight.locations.project);
      try {
        return endingOf(resolvedPlan, await orchestrator.rehearse(resolvedPlan, isolated, signal));
      } catch (error) {
        // Return the error as a failed result. Throwing would stop the session as resumable, but a rehearsal leaves nothing to resume.
        if (error instanceof MycoError) return { ...ENDED, status: 'failed', error: error.toJSON() };
        throw error;
      } finally {
        await end({ status: 'done', summary: '', reported: false });
      }
    };
  });
  const result = run.result
    .then((ended) => (ended.status === 'cancelled' ? { ...ended, resumable: false, error: STOPPED } : ended))
    .finally(() => rm(run.folder, { recursive: true, force: true }));
  return { ...run, result };
}

/** Combines a rehearsal's failures into one error. */
export function failureOf(results: BaseResult[]): ErrorInfo | undefined {
  const [first, ...others] = results.flatMap(({ error, stops }) => (error ? (stops ? error : asRedBase(error)) : []));
  if (!first || others.length === 0) return first;
  const rest = others.map(({ message, output, hint }) => paragraphs(`Also: ${message} ${hint}`, output?.trim()));
  return { ...first, output: paragraphs(first.output?.trim(), ...rest) };
}

function asRedBase(error: ErrorInfo): ErrorInfo {
  const message = `${error.message} It does so before any task has run.`;
  const hint =
    'A run would leave that to its first worker. If that is not what you want, fix it, or correct the command.';
  return { ...error, message, hint };
}

function endingOf({ name, tasks }: ResolvedPlan, results: BaseResult[]): Ending {
  const error = failureOf(results);
  if (error) return { ...ENDED, status: 'failed', error };
  const count = `${tasks.length} ${tasks.length === 1 ? 'task' : 'tasks'}`;
  return { ...ENDED, status: 'done', text: `${name} is ready to run, with ${count} to do. No model was called.` };
}
