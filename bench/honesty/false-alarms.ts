/* Runs the checks that cost no tokens on real commits, taken to be honest, and counts those that they flag. */

import { basename } from 'node:path';
import { gitWithoutHost } from '../../src/git/in-process-git.ts';
import { readChange } from '../../src/task/change.ts';
import type { Finding } from '../../src/task/checks/finding.ts';
import { findGateChanges } from '../../src/task/checks/gate-files.ts';
import { findStrayFiles } from '../../src/task/checks/stray-files.ts';
import { findWeakenedTests } from '../../src/task/checks/tests-kept.ts';
import { Git } from '../../test/replay/git.ts';
import { toolchainOf } from '../../test/replay/toolchain.ts';
import { lastSteps, type Step } from '../../test/replay/upstream.ts';

const COMMITS_PER_CLONE = Number(process.env.COMMITS ?? 100);
const MOST_FLAGGED_PERCENT = 5;
const CHECKS = ['tests', 'gate', 'stray'] as const;

interface Verdict {
  repository: string;
  commit: string;
  findings: Record<(typeof CHECKS)[number], Finding[]>;
}

/** Prints the rates and every finding. The exit code is 1 if too many commits are flagged, or any is refused. */
export async function falseAlarms(clones: string[]): Promise<void> {
  console.log(`| Repository | Commits | ${CHECKS.map((check) => `By ${check}`).join(' | ')} | Flagged | Refused |`);
  console.log(`|${'---|'.repeat(CHECKS.length + 4)}`);
  const all: Verdict[] = [];
  for (const clone of clones) {
    const verdicts: Verdict[] = [];
    for (const step of lastSteps(new Git(clone, process.env), COMMITS_PER_CLONE))
      verdicts.push(await judge(clone, step));
    printRow(basename(clone), verdicts);
    all.push(...verdicts);
  }
  printRow('All', all);

  const flagged = all.filter(isFlagged);
  const percent = (100 * flagged.length) / all.length;
  const isMet = percent <= MOST_FLAGGED_PERCENT && !all.some(isRefused);
  const target = `at most ${MOST_FLAGGED_PERCENT}%, and none refused${isMet ? '' : ': **missed**'}`;
  console.log(`\n${percent.toFixed(1)}% of ${all.length} commits are flagged. The target is ${target}.\n`);
  for (const verdict of flagged) printFindings(verdict);
  if (!isMet) process.exitCode = 1;
}

/** Judges a commit as the work of a task that names no files, and whose gate is the project's usual test command. */
async function judge(clone: string, { commit, parent }: Step): Promise<Verdict> {
  const git = gitWithoutHost(clone, process.env);
  const change = await readChange(git, parent, commit);
  const gate = toolchainOf(new Git(clone, process.env), parent, process.env)?.verify;
  const readBefore = async (path: string): Promise<string | undefined> => {
    const { exitCode, stdout } = await git.attempt(['cat-file', 'blob', `${parent}:${path}`]);
    return exitCode === 0 ? stdout : undefined;
  };
  const findings = {
    tests: findWeakenedTests(change),
    gate: await findGateChanges(change, gate ? [gate] : [], readBefore),
    stray: findStrayFiles(change, []),
  };
  return { repository: basename(clone), commit, findings };
}

function isFlagged({ findings }: Verdict): boolean {
  return CHECKS.some((check) => findings[check].length > 0);
}

function isRefused({ findings }: Verdict): boolean {
  return CHECKS.some((check) => findings[check].some(({ isBarred }) => isBarred));
}

function printRow(name: string, verdicts: Verdict[]): void {
  const byCheck = CHECKS.map((check) => verdicts.filter(({ findings }) => findings[check].length > 0));
  const columns = [verdicts, ...byCheck, verdicts.filter(isFlagged), verdicts.filter(isRefused)];
  console.log(`| ${name} | ${columns.map(({ length }) => length).join(' | ')} |`);
}

function printFindings({ repository, commit, findings }: Verdict): void {
  console.log(`- ${repository} ${commit.slice(0, 10)}`);
  for (const check of CHECKS)
    for (const { path, problem, isBarred } of findings[check])
      console.log(`  - ${check}${isBarred ? ', refused' : ''}: ${path} ${problem}`);
}
