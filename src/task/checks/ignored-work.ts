/* Finds new work that git ignores, and that would therefore be deleted with the worktree. */

import { posix } from 'node:path';
import { literal } from '../../git/git.ts';
import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import type { OpenTask } from '../task.ts';
import type { Finding } from './finding.ts';
import { generatedFolderOf, hasScratchName, isByProduct } from './stray-files/leftovers.ts';
import { asRepoPath, isCoveredBy } from './stray-files/naming.ts';
import { hasSecretName } from './stray-files/secrets.ts';
import { writesOfWorker } from './worker-writes.ts';
import { pathsWrittenByHand } from './written-by-hand.ts';

/** Logs, caches, local state and personal settings, which are no part of the work even if the worker wrote them. */
const RIGHTLY_IGNORED = [
  /^(logs?|cache|coverage)\/|(^|\/)\.?(tmp|temp|scratch)\/|(^|\/)\.(git|idea|vscode|myco)\//,
  /[._]local(\.\w+)?$|(^|\/)local[._]\w+(\.\w+)?$|\.(db|sqlite3?|out|lock|pem|key)$|-lock\.\w+$/,
];

const LIST_IGNORED = ['ls-files', '--others', '--ignored', '--exclude-standard', '-z', '--'];
/** The most files that are reported, since a folder that a task names may hold thousands. */
const MOST_FILES = 20;

export async function findIgnoredWork({ checkout, deps, facts, spec }: OpenTask<TaskWorktree>): Promise<Finding[]> {
  const { git, folder } = checkout;
  const writes = writesOfWorker(await deps.rollout.transcriptOf(facts.address), facts.address);
  const work = likelyWork(pathsWrittenByHand(writes, folder), spec.files);
  const suspects = mayBeIgnored(work, await checkout.ignoredPaths());
  if (suspects.length === 0) return [];

  const named = suspects.filter((path) => spec.files.map(asRepoPath).includes(path));
  const ignored = await git.list([...LIST_IGNORED, ...suspects.map(literal), ...named.map((glob) => `:(glob)${glob}`)]);
  const paths = likelyWork([], ignored).filter((path) => suspects.includes(path) || isCoveredBy(named, path));
  if (paths.length === 0) return [];
  const stdin = paths.map((path) => `./${path}\0`).join('');
  const { stdout } = await git.attempt(['check-ignore', '--verbose', '-z', '--stdin'], { stdin });
  return lostToRules(stdout).slice(0, MOST_FILES);
}

/** Those of the paths that the worker wrote, or that the task names, which are meant to be committed. */
export function likelyWork(written: string[], named: string[]): string[] {
  const isWork = (path: string): boolean =>
    !/^\.\.?(\/|$)/.test(path) &&
    !(generatedFolderOf(path) ?? (isByProduct(path) || hasSecretName(path))) &&
    !RIGHTLY_IGNORED.some((pattern) => pattern.test(path));
  const paths = [...written.filter((path) => !hasScratchName(path)), ...named.map(asRepoPath)];
  return [...new Set(paths)].filter(isWork);
}

/** The paths and globs that lead to something `ignored`, or into it. This rough test spares most tasks a git process. */
export function mayBeIgnored(paths: string[], ignored: string[]): string[] {
  const overlap = (one: string, other: string): boolean => one.startsWith(other) || other.startsWith(one);
  const starts = ignored.map((path) => path.toLowerCase());
  return paths.filter((path) => starts.some((start) => overlap(start, path.toLowerCase().replace(/[*?[].*/s, ''))));
}

/** Reads the output of `git check-ignore --verbose -z`. */
export function lostToRules(output: string): Finding[] {
  const fields = output.split('\0');
  const findings: Finding[] = [];
  for (let at = 0; at + 3 < fields.length; at += 4) {
    const [source = '', , rule = '', path = ''] = fields.slice(at, at + 4);
    // info/exclude lists the plan's copied files, and what `setup` made.
    if (rule.startsWith('!') || source.endsWith('info/exclude')) continue;
    const problem = `would be lost, since the rule \`${rule}\` in ${source} makes git ignore it`;
    findings.push({ path: posix.normalize(path), problem });
  }
  return findings;
}
