import { accessSync, constants, lstatSync, statSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import {
  draftFromGoal,
  draftFromPlan,
  draftRefused,
  plannerPrompt,
  draftCheckFailed,
} from '../context/planner-prompts.ts';
import { plannerRole } from '../context/roles.ts';
import { MYCO, ROOT } from '../core/address.ts';
import { expectedMessage, isExpected, MycoError, orElse, type ErrorInfo } from '../core/errors.ts';
import { text } from '../core/messages.ts';
import { checkDraft, type CheckedDraft } from '../orchestrator/check-draft.ts';
import { readPlanFile, rereadPlan, type PlanFile } from '../orchestrator/plan-file.ts';
import { decodeLines } from '../core/encoding.ts';
import { chainLengths } from '../plan/graph.ts';
import type { Ending, EntryOf } from '../rollout/records.ts';
import { openScratch, rehearse } from './draft-rehearsal.ts';
import { prepareForAgents } from './external-agent-checks.ts';
import { checkOptions, type DraftOptions } from './options.ts';
import { Preflight } from './preflight.ts';
import { startRoot } from './prompt.ts';
import type { Run } from './run.ts';
import type { Session, Work } from './session.ts';
import { startSession } from './start.ts';

const MAX_CORRECTIONS = 3;
const UNFINISHED: Ending = { status: 'failed', text: '', landed: false, resumable: false };

type DraftFiles = NonNullable<EntryOf<'session'>['draft']>;

/** What a draft is for. With `order`, only the order of its tasks is used, so its commands are not tried and no hook is run for it. */
type DraftUse = 'whole' | 'order';

/** Has an agent draft a plan, and tries its commands. The result's text is the plan, or says where it was written. */
export async function startDraft(options: DraftOptions, use: DraftUse = 'whole'): Promise<Run> {
  checkOptions(options);
  const preflight = new Preflight(options);
  // `pr` is set when an overnight run passes its own options here. The planner must then not get the forge's tokens either.
  if ('pr' in options && options.pr) await (await import('./pull-request/remotes.ts')).keepTokensFromWorkers(preflight);
  const { cwd } = preflight.locations;
  const { goal, output } = options;
  const source = isPlanFile(goal, cwd) ? goal : undefined;
  if (output !== undefined) refuseIfTaken(output, cwd);
  const file = source === undefined ? undefined : readPlanFile(source, preflight.planReader);
  const assignment = file ? assignmentFor(file) : draftFromGoal(goal);
  preflight.adoptAgent(file?.plan.settings.agent);
  prepareForAgents([{ model: (await preflight.model()).name, isLocal: true }], preflight);
  const draft = { source, output };
  return startSession(preflight, options, { title: `Plan: ${goal}`, draft }, (session) =>
    prepareDraft(session, draft, assignment, use),
  );
}

/** Prepares the work of a session that drafts a plan. With no prompt, the planner continues its current assignment. */
export async function prepareDraft(
  session: Session,
  { source, output }: DraftFiles,
  prompt: string | undefined,
  use: DraftUse = 'whole',
): Promise<Work> {
  if (use === 'order') session.hooks.mute();
  const { preflight, supervisor, rollout } = session;
  const { project } = preflight.locations;
  const model = await preflight.model();
  const original = source === undefined ? undefined : readPlanFile(source, preflight.planReader).plan;
  const scratch = await openScratch(session);
  const systemPrompt = plannerPrompt(project, scratch?.place.folder, preflight.config.settings.sandbox);
  const role = plannerRole(systemPrompt, scratch !== undefined);
  const setup = { role, model, place: scratch?.place ?? { folder: project } };

  const work: Work = async () => {
    const root = await startRoot(session, setup, prompt);
    const sendBack = (words: string): Promise<unknown> =>
      supervisor.deliver({ to: ROOT, from: MYCO, kind: 'assignment', content: text(words) });
    let lastFailure: ErrorInfo | undefined;
    for (let corrections = 0; ; corrections++) {
      while (root.assignment) await supervisor.registry.until(() => !root.assignment);
      const { outcome } = rollout.state.agent(ROOT);
      if (outcome?.status !== 'done') return { ...UNFINISHED, error: outcome?.error };
      try {
        const draft = checkDraft(outcome.summary, original, preflight.planReader.agents);
        const failure = scratch && use === 'whole' ? await rehearse(draft.plan, output, session) : undefined;
        if (failure && failure.message !== lastFailure?.message && corrections < MAX_CORRECTIONS) {
          lastFailure = failure;
          await sendBack(draftCheckFailed(failure));
          continue;
        }
        if (failure) rollout.warn(`The plan does not pass \`--check\`. ${failure.message} ${failure.hint}`);
        for (const warning of draft.warnings) rollout.warn(warning);
        return outputDraft(draft, output, session);
      } catch (error) {
        if (!(error instanceof MycoError) || error.code !== 'PlanInvalid') throw error;
        if (corrections === MAX_CORRECTIONS) return { ...UNFINISHED, error: stillInvalid(error).toJSON() };
        await sendBack(draftRefused(`${error.message} ${error.hint}`));
      }
    }
  };
  return () => work().finally(scratch?.close);
}

function outputDraft(
  { markdown, plan }: CheckedDraft,
  output: string | undefined,
  { preflight, rollout }: Session,
): Ending {
  const printed: Ending = { status: 'done', landed: false, resumable: false, text: markdown.trimEnd() };
  if (output === undefined) return printed;
  try {
    writeFileSync(resolve(preflight.locations.cwd, output), markdown, { flag: 'wx' });
  } catch (error) {
    rollout.warn(`The plan is printed, since ${output} could not be created: ${expectedMessage(error)}`);
    return printed;
  }
  const longest = [...chainLengths(plan.tasks).values()].reduce((most, length) => Math.max(most, length), 0);
  const shape = `${plan.tasks.length} ${plan.tasks.length === 1 ? 'task' : 'tasks'}, with a longest chain of ${longest}`;
  const report = `Wrote ${output}: ${shape}. Read it; \`myco orchestrate --dry-run\` shows how it will run.`;
  return { ...printed, text: report };
}

/** Whether `goal` names a plan file. One word that ends in `.md` does even if no such file exists, so that a typo is not taken for a goal. */
function isPlanFile(goal: string, cwd: string): boolean {
  return /^\S+\.(md|markdown)$/i.test(goal) || orElse(false, () => statSync(resolve(cwd, goal)).isFile());
}

function assignmentFor({ path, plan }: PlanFile): string {
  const tasks = plan.tasks.filter(({ optionalReason, done }) => done || !optionalReason);
  return draftFromPlan(plan.file, decodeLines(rereadPlan(plan.file, path)).join('\n'), tasks);
}

function refuseIfTaken(output: string, cwd: string): void {
  const path = resolve(cwd, output);
  const refuse = (reason: string): MycoError =>
    new MycoError('UsageInvalid', `${output} ${reason}.`, { hint: 'Give -o the name of a new file.' });
  try {
    accessSync(dirname(path), constants.W_OK);
  } catch (error) {
    if (!isExpected(error)) throw error;
    throw refuse('is in a folder that is missing or cannot be written');
  }
  if (lstatSync(path, { throwIfNoEntry: false })) throw refuse('already exists, and is never overwritten');
}

function stillInvalid({ message }: MycoError): MycoError {
  const hint = '`myco logs` shows its drafts. Try again, or with another `--model`.';
  const problem = `The model's draft is still not valid after ${MAX_CORRECTIONS} corrections: ${message}`;
  return new MycoError('PlanInvalid', problem, { hint });
}
