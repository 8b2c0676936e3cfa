/* Runs a task's gate with its tests and without its code. If the gate passes, the tests prove nothing about the change. */

import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { failure } from '../../core/errors.ts';
import type { Evidence } from '../../core/evidence.ts';
import type { Repository } from '../../git/repository.ts';
import type { TaskSpec } from '../../rollout/plan-records.ts';
import { hasWorker } from '../../supervisor/registry.ts';
import type { CommandContext } from '../../workspace/plan-commands.ts';
import { isManifest } from '../../workspace/setup/manifests.ts';
import type { SpareCheckout } from '../../workspace/spare-checkout.ts';
import { gatesOf } from '../../workspace/workspace.ts';
import type { ChangedFile } from '../change.ts';
import { isOnlySubplanWork, type CommittedTask, type Rejection } from '../task.ts';
import { isTestFile } from '../test-files.ts';
import { isRefactoring } from './asked-for.ts';
import { applyVerdicts } from './doubts.ts';
import { isNewRustModule, withoutCodeChanges } from './inline-tests.ts';
import { addsTests } from '../test-cases/added-tests.ts';

const check = 'fail-first';

const DOCUMENT =
  /(?:^|\/)(?:docs?\/|(?:readme|change(?:s|log)|history|news|licen[cs]e)(?:\.txt)?$)|\.(?:md|rst|adoc)$/i;
/** Files that say how tests are run, which the new tests may need. */
const TOOLING = /(?:^|\/)(?:\.[^/]+|[^/]+\.config\.\w+|makefile|justfile|rakefile|[^/]+\.ini)$|^\.github\//i;

/** The time limit of a trial, since tests may hang without their code: `factor` times the gate's usual time, and at least a minute. */
const PATIENCE = { factor: 5, leastSeconds: 60 };

const ADVICE = 'Write a test that fails without your change to the code, and passes with it.';

/** One task's change, as a commit, and where its gates can be tried. */
export interface Trial {
  spec: TaskSpec;
  commit: string;
  change: ChangedFile[];
  gates: string[];
  /** How long the slowest gate took with the task's code. */
  gateSeconds: number;
  context: Omit<CommandContext, 'stage'>;
  spare: SpareCheckout;
}

/** Runs the check now if its result may send the work back or interest a reviewer. Otherwise the plan runs it after the merge. */
export async function checkFailFirst(task: CommittedTask): Promise<Rejection | undefined> {
  const { spec, agent, facts, checkout, change, deps, records, signal } = task;
  const { rules } = deps.planContext;
  const gates = gatesOf(rules, spec);
  const why = isOnlySubplanWork(task) ? 'Each task of its plan was checked.' : whyNotTried(spec, change, gates);
  if (why) return applyVerdicts(task, [{ check, outcome: 'skipped', detail: why }]);
  const isRequired = spec.failFirst === 'require';
  if (deps.triesAfterMerge && !isRequired && !rules.strict && !spec.reviewModel) return undefined;

  const { submittedCommit: commit, spare } = checkout;
  const context = { task: agent.address, env: checkout.task.env, host: checkout.task.host };
  agent.holdClock?.(check, true);
  const evidence = await tryWithoutCode(
    { spec, commit, change, gates, gateSeconds: facts.gateSeconds, context, spare },
    signal,
  ).finally(() => agent.holdClock?.(check, false));
  const { outcome, detail } = evidence;
  if (outcome !== 'flagged') return applyVerdicts(task, [evidence]);
  if (isRequired) {
    records.found({ check, outcome: 'failed', detail });
    const hint = 'If the task changes no behaviour, call it a refactoring in its text, or give it `fail_first: off`.';
    return { error: failure('CheckFailed', detail, { hint }), advice: ADVICE };
  }
  const isChallenged = rules.strict && hasWorker(agent);
  return applyVerdicts(task, [
    isChallenged ? { check, challenge: check, detail, advice: ADVICE, isAskedFor: false } : evidence,
  ]);
}

export async function tryWithoutCode(trial: Trial, signal: AbortSignal): Promise<Evidence> {
  const { spec, change, gates, gateSeconds, spare } = trial;
  const timeoutSeconds = Math.max(PATIENCE.leastSeconds, Math.ceil(PATIENCE.factor * gateSeconds));
  const context = { ...trial.context, stage: check } as const;
  const commit = await commitWithoutCode(spare.repository, trial);
  const error = await spare.use(context.host, commit, signal, async (worktree) => {
    const setupError = await worktree.setup.run(context, signal);
    return setupError ?? worktree.gate(gates, { ...context, timeoutSeconds }, signal);
  });
  if (error?.code === 'SetupFailed') return { check, outcome: 'skipped', detail: '`setup` fails without its code.' };
  if (error) return { check, outcome: 'passed', detail: 'Its tests fail without its code.' };
  if (isRefactoring(spec))
    return { check, outcome: 'skipped', detail: 'Its tests pass without its code, as those of a refactoring do.' };
  if (!addsTests(change)) return { check, outcome: 'skipped', detail: 'Its tests gain no case or assertion.' };
  if (!addsTests(change.filter((file) => !isNewRustModule(file))))
    return {
      check,
      outcome: 'skipped',
      detail: 'Its tests are in a new module, which is not compiled without its code.',
    };
  return {
    check,
    outcome: 'flagged',
    detail: 'Its new tests pass without its code, so they prove nothing about the change.',
  };
}

function whyNotTried({ failFirst = 'off' }: TaskSpec, change: ChangedFile[], gates: string[]): string | undefined {
  if (failFirst === 'off') return 'It is turned off.';
  if (gates.length === 0) return 'The task has no gate.';
  if (!change.some(changesTests)) return 'The task adds or changes no test.';
  return change.some(changesCode) ? undefined : 'The task changes no code.';
}

function changesTests(file: ChangedFile): boolean {
  return isTestFile(file.path) ? file.after !== undefined : withoutCodeChanges(file) !== undefined;
}

function changesCode(file: ChangedFile): boolean {
  const { path, after } = file;
  const isOnlyInlineTests = after?.text !== undefined && withoutCodeChanges(file) === after.text;
  return !isTestFile(path) && !isManifest(path) && !DOCUMENT.test(path) && !TOOLING.test(path) && !isOnlyInlineTests;
}

/** Makes a commit that has all of the task's change but its code. No branch holds it. */
async function commitWithoutCode({ git, outbox }: Repository, { commit, change }: Trial): Promise<string> {
  const entries: string[] = [];
  for (const file of change.filter(changesCode)) {
    const { before, after } = file;
    const text = withoutCodeChanges(file);
    const id = text === undefined ? before?.id : await git.run(['hash-object', '-w', '--stdin'], { stdin: text });
    // Mode 0 removes a path. Removals go first, since an old file may be where a new folder is.
    if (after) entries.unshift(`0 ${after.id}\t${after.path}\0`);
    if (id) entries.push(`${(before ?? after)?.mode} ${id}\t${(before ?? file).path}\0`);
  }
  const path = posix.join(outbox, `index-${randomUUID()}`);
  const index = git.with({ GIT_INDEX_FILE: path });
  try {
    await index.run(['read-tree', commit]);
    await index.run(['update-index', '-z', '--index-info'], { stdin: entries.join('') });
    return await git.run(['commit-tree', await index.run(['write-tree']), '-p', commit, '-m', 'Without the code']);
  } finally {
    await git.api.remove({ path });
  }
}
