import { posix } from 'node:path';
import { literal, type Git } from '../../git/git.ts';
import { copiedPaths } from './copied-files.ts';
import type { PlanRepo } from '../plan-repo.ts';
import type { Worktree } from './worktree.ts';

/** The file mode that git gives a submodule or a nested repository. */
const GITLINK = '160000';
const DIFF_WITH_SUBMODULES = ['diff', '--ignore-submodules=none', '-z'];

/**
 * Stages a worker's work, apart from the copied files, which are staged as they are in `base`. Resolves with the nested
 * repositories and submodules that contain work, since a commit of the worktree cannot include it.
 */
export async function stage(worktree: Worktree, project: PlanRepo, base: string): Promise<string[]> {
  const { git } = worktree;
  await worktree.refreshIndex();
  const untracked = await git.list(['ls-files', '--others', '--exclude-standard', '-z']);
  const nested = untracked.filter((path) => path.endsWith('/'));
  await git.run(['add', '--all', '--sparse', '--', '.', ...nested.map((path) => `:(exclude,literal)${path}`)]);
  await runOnPaths(git, ['add', '--force'], await worktree.setupOutputs.changed());
  await runOnPaths(git, ['reset', '--quiet', '--no-refresh', base], copiedPaths(project.copiedFiles));
  const gitlinks = await changedGitlinks(git, base);
  const submodules = await touchedSubmodules(git, project.template.submodules.declared);
  return [...new Set([...nested, ...gitlinks, ...submodules])];
}

/** The copied documents that the worker has changed. */
export async function editedDocuments(git: Git, { copiedFiles }: PlanRepo): Promise<string[]> {
  const documents = copiedFiles.documents.filter((path) => path !== copiedFiles.plan);
  const read = (folder: string): Promise<(string | null)[]> =>
    Promise.all(documents.map((path) => git.api.readFile({ path: posix.join(folder, path) })));
  const [original, now] = await Promise.all([read(copiedFiles.folder), read(git.folder)]);
  return documents.filter((_, index) => now[index] !== null && now[index] !== original[index]);
}

async function runOnPaths(git: Git, args: string[], paths: string[]): Promise<void> {
  if (paths.length === 0) return;
  await git.run([...args, '--pathspec-from-file=-', '--pathspec-file-nul'], { stdin: paths.map(literal).join('\0') });
}

async function changedGitlinks(git: Git, base: string): Promise<string[]> {
  // Each change is two fields: `:old-mode new-mode …`, then its path.
  const fields = await git.list([...DIFF_WITH_SUBMODULES, '--cached', '--raw', '--no-renames', base, '--']);
  return fields.filter((_, index) => index % 2 === 1 && fields[index - 1]?.split(' ')[1] === GITLINK);
}

async function touchedSubmodules(git: Git, submodules: string[]): Promise<string[]> {
  if (submodules.length === 0) return [];
  const touched = await git.list([...DIFF_WITH_SUBMODULES, '--name-only', '--', ...submodules.map(literal)]);
  // git does not look into the folder of a submodule that was never checked out.
  for (const path of submodules) {
    const { stdout } = await git.api.exec({ argv: ['ls', '-A', '--', path], cwd: git.folder, timeoutSeconds: 60 });
    if (stdout && !stdout.split('\n').includes('.git')) touched.push(path);
  }
  return touched;
}
