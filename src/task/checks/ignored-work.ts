/* Finds new work that git ignores, and that would therefore be deleted with the worktree. */

import { posix } from 'node:path';
import picomatch from 'picomatch';
import { fallBackTo } from '../../core/errors.ts';
import { isWithinGlobLimits } from '../../core/globs.ts';
import { literal, type Git } from '../../git/git.ts';
import type { TaskWorktree } from '../../workspace/worktree/task-worktree.ts';
import type { OpenTask } from '../task.ts';
import { trimmedLines } from './changed-lines.ts';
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
  const work = nearIgnored(likelyWork(pathsWrittenByHand(writes, folder), spec.files), await checkout.ignoredPaths());
  const suspects = mayBeIgnored(work, await ignoreFilesAbove(git, work));
  if (suspects.length === 0) return [];

  const named = suspects.filter((path) => spec.files.map(asRepoPath).includes(path));
  const ignored = await git.list([...LIST_IGNORED, ...suspects.map(literal), ...named.map((glob) => `:(glob)${glob}`)]);
  const paths = likelyWork([], ignored).filter((path) => suspects.includes(path) || isCoveredBy(named, path));
  if (paths.length === 0) return [];
  const stdin = paths.map((path) => `./${path}\0`).join('');
  const { stdout } = await git.attempt(['check-ignore', '--verbose', '-z', '--stdin'], { stdin });
  return lostToRules(stdout).slice(0, MOST_FILES);
}

/** The ignored files that are probably part of a task's work, picked from those that its worker wrote or its text names. */
export function likelyWork(written: string[], named: string[]): string[] {
  const isWork = (path: string): boolean =>
    !/^\.\.?(\/|$)/.test(path) &&
    !(generatedFolderOf(path) ?? (isByProduct(path) || hasSecretName(path))) &&
    !RIGHTLY_IGNORED.some((pattern) => pattern.test(path));
  const paths = [...written.filter((path) => !hasScratchName(path)), ...named.map(asRepoPath)];
  return [...new Set(paths)].filter(isWork);
}

/** The paths and globs that are above or inside an `ignored` path. Most tasks have none, so the check usually runs no git command. */
export function nearIgnored(paths: string[], ignored: string[]): string[] {
  const overlap = (one: string, other: string): boolean => one.startsWith(other) || other.startsWith(one);
  const starts = ignored.map((path) => path.toLowerCase());
  return paths.filter((path) => starts.some((start) => overlap(start, path.toLowerCase().replace(/[*?[].*/s, ''))));
}

/** The texts of the .gitignore files that apply to `paths`. */
function ignoreFilesAbove(git: Git, paths: string[]): Promise<string[]> {
  const folders = paths.flatMap((path) => path.split('/').map((_, depth, parts) => parts.slice(0, depth).join('/')));
  const read = async (folder: string): Promise<string> =>
    (await git.api.readFile({ path: posix.join(git.folder, folder, '.gitignore') }).catch(fallBackTo(null))) ?? '';
  return Promise.all([...new Set(folders)].map(read));
}

/**
 * The paths that a .gitignore rule may apply to: one of their folder or file names matches the rule's last name. A task that
 * names `src/**` is therefore not asked about the `*.o` files that are built there.
 */
export function mayBeIgnored(paths: string[], ignoreFiles: string[]): string[] {
  const names = ignoreFiles
    .flatMap((text) => trimmedLines(text))
    .filter((rule) => !/^[#!]/.test(rule))
    .map((rule) => posix.basename(rule.replace(/\/[*/]*$/, '')) || '*');
  if (!names.every(isWithinGlobLimits)) return paths;
  const matches = picomatch(names, { dot: true, nocase: true, nobrace: true, noextglob: true, posix: true });
  return paths.filter((path) => path.split('/').some((part) => matches(part)));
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
