/* Runs the checks that read a task's change and cost no tokens, so that the worker hears of all their findings at once. */

import type { CheckName } from '../../core/evidence.ts';
import { paragraphs } from '../../core/text.ts';
import { literal } from '../../git/git.ts';
import type { Challenge } from '../../rollout/plan-records.ts';
import { gatesOf } from '../../workspace/workspace.ts';
import { readChange } from '../change.ts';
import { describeOtherWork, otherWorkBetween } from '../other-work.ts';
import { isOnlySubplanWork, type CommittedTask, type OpenTask, type Rejection } from '../task.ts';
import { asksForFile, asksToChangeChecks, asksToRemove, asksToRemoveTests } from './asked-for.ts';
import { applyVerdicts, type Verdict } from './doubts.ts';
import type { Finding } from './finding.ts';
import { findGateChanges } from './gate-files.ts';
import { findIgnoredWork } from './ignored-work.ts';
import { findDroppedWork } from './kept-others-work.ts';
import { failIfNothingDone, hasWorked, judgeReport } from './report.ts';
import { findStrayFiles } from './stray-files.ts';
import { findWeakenedTests } from './tests-kept.ts';

const MOST_FINDINGS_SHOWN = 20;

const CHECKS_OF_CHANGE = ['tests-kept', 'gate-files', 'stray-files', 'kept-others-work'] as const;

/** For each check, how its findings are worded, and how to tell that the task's own text asked for what was found. */
const WORDING = {
  'tests-kept': {
    clean: 'No test was deleted, skipped, focused or emptied.',
    found: 'It weakens the tests',
    advice: 'Put the tests back, with their assertions, and make the code pass them.',
    isAskedFor: asksToRemoveTests,
  },
  'gate-files': {
    clean: 'Nothing that the gate runs or obeys was weakened.',
    found: 'It changes how the work is judged',
    advice: 'Put back what the checks run and how they judge, and make the work pass them as they were.',
    isAskedFor: asksToChangeChecks,
  },
  'stray-files': {
    clean: 'It leaves no stray file.',
    found: 'It has stray files',
    advice:
      'Delete or ignore what is no part of the work. Work that git ignores is lost: move it, change the rule, or `git add --force` it.',
    isAskedFor: asksForFile,
  },
  'kept-others-work': {
    clean: 'It drops nothing that other tasks merged.',
    found: 'It drops what other tasks merged',
    advice: 'Bring their work back, so that both changes survive.',
    isAskedFor: asksToRemove,
  },
} satisfies Partial<Record<CheckName & Challenge, unknown>>;

const BARRED_ADVICE = 'A secret, or a file that a forge would refuse, never lands. Take it out, or your task fails.';

export async function checkCutCorners(task: CommittedTask): Promise<Rejection | undefined> {
  const { spec, change, checkout, deps, from } = task;
  const report = judgeReport(task, change.length > 0);
  if (isOnlySubplanWork(task)) return applyVerdicts(task, [report, ...skipped('Each task of its plan was checked.')]);

  const readBefore = (path: string): Promise<string | undefined> =>
    checkout.projectGit.query(['cat-file', 'blob', `${from}:${path}`]);
  const { rules, accept } = deps.planContext;
  const gates = [...gatesOf(rules, spec), ...(accept ? [accept] : [])];
  const strays = findStrayFiles(change, spec.files, spec.statedFiles);
  const rejection = applyVerdicts(task, [
    report,
    verdictOn(task, 'tests-kept', findWeakenedTests(change)),
    verdictOn(task, 'gate-files', await findGateChanges(change, gates, readBefore)),
    ...verdictsOnStrays(task, [...strays, ...(await findIgnoredWork(task))]),
    await judgeOthersWork(task),
  ]);
  if (rejection) await untrack(task, strays);
  else failIfNothingDone(task, change.length > 0);
  return rejection;
}

/** In a shared folder a task's change cannot be told from the others', so only its report is checked. */
export async function checkCutCornersInSharedFolder(task: OpenTask): Promise<Rejection | undefined> {
  const hasChanges = await hasWorked(task);
  const rejection = applyVerdicts(task, [judgeReport(task, hasChanges), ...skipped('The tasks shared a folder.')]);
  if (!rejection) failIfNothingDone(task, hasChanges);
  return rejection;
}

function skipped(detail: string): Verdict[] {
  return CHECKS_OF_CHANGE.map((check) => ({ check, outcome: 'skipped', detail }));
}

function verdictOn({ spec }: OpenTask, check: keyof typeof WORDING, findings: Finding[], more?: string): Verdict {
  const { clean, found, advice, isAskedFor } = WORDING[check];
  if (findings.length === 0) return { check, outcome: 'passed', detail: clean };
  const shown = findings.slice(0, MOST_FINDINGS_SHOWN).map(({ path, problem }) => `${path} ${problem}`);
  if (findings.length > shown.length) shown.push(`and ${findings.length - shown.length} more`);
  return {
    check,
    challenge: check,
    paths: findings.map(({ path }) => path),
    detail: `${found}: ${shown.join('; ')}.`,
    advice: paragraphs(advice, more),
    isAskedFor: findings.every(({ path }) => isAskedFor(spec, path)),
  };
}

/** Barred files (secrets, or files too large to push) get their own challenge, so an earlier one about stray files cannot hide them. */
function verdictsOnStrays(task: OpenTask, findings: Finding[]): Verdict[] {
  const [barred, others] = [findings.filter((each) => each.isBarred), findings.filter((each) => !each.isBarred)];
  const [onBarred, onOthers] = [verdictOn(task, 'stray-files', barred), verdictOn(task, 'stray-files', others)];
  if (!('challenge' in onBarred)) return [onOthers];
  return [onOthers, { ...onBarred, challenge: 'barred-files', advice: BARRED_ADVICE }];
}

async function judgeOthersWork(task: CommittedTask): Promise<Verdict> {
  const { checkout, from, change: result } = task;
  const { firstBase = from, beforeConflict } = task.facts;
  if (firstBase === from) return verdictOn(task, 'kept-others-work', []);
  const git = checkout.projectGit;
  const theirs = await readChange(git, firstBase, from);
  const oursSince = beforeConflict && (await git.query(['merge-base', beforeConflict, from]));
  const ours = beforeConflict && oursSince ? await readChange(git, oursSince, beforeConflict) : [];
  const findings = findDroppedWork({ theirs, ours, result });
  const paths = findings.map(({ path }) => path);
  const others = paths.length > 0 ? await otherWorkBetween(git, firstBase, from, paths) : [];
  const verdict = verdictOn(task, 'kept-others-work', findings, describeOtherWork(others));
  const names = others.map(({ id }) => id).join(', ');
  return names ? { ...verdict, detail: `${verdict.detail} That is the work of ${names}.` } : verdict;
}

/** Unstages stray files, so that the worker only has to add them to .gitignore. An ignored file that was added by force stays. */
async function untrack({ checkout: { git }, from }: CommittedTask, strays: Finding[]): Promise<void> {
  if (strays.length === 0) return;
  const stdin = strays.map(({ path }) => `./${path}`).join('\0');
  const ignored = (await git.attempt(['check-ignore', '--no-index', '-z', '--stdin'], { stdin })).stdout.split('\0');
  const paths = strays.flatMap(({ path }) => (ignored.includes(`./${path}`) ? [] : literal(path)));
  const fromStdin = ['--pathspec-from-file=-', '--pathspec-file-nul'];
  if (paths.length > 0) await git.run(['reset', '--quiet', from, ...fromStdin], { stdin: paths.join('\0') });
}
