import { posix } from 'node:path';
import { literal, type Git } from '../../git/git.ts';
import { copiedPaths } from './copied-files.ts';
import type { PlanRepo, Worktree } from './worktree.ts';

const GITLINK = '160000';

/**
 * Stages a worker's work: all but what is on loan, which goes back to how it is in `base`.
 * Resolves with the repositories inside this one that hold work, since no commit here can carry that.
 */
export async function stage(worktree: Worktree, project: PlanRepo, base: string): Promise<string[]> {
  const { git } = worktree;
  await worktree.settleIndex();
  const untracked = await git.list(['ls-files', '--others', '--exclude-standard', '-z']);
  const nested = untracked.filter((path) => path.endsWith('/'));
  await git.run(['add', '--all', '--sparse', '--', '.', ...nested.map((path) => `:(exclude,literal)${path}`)]);
  await forPaths(git, ['add', '--force'], await worktree.setupOutputs.changed());
  await forPaths(git, ['reset', '--quiet', '--no-refresh', base], copiedPaths(project.copiedFiles));
  return [
    ...new Set([
      ...nested,
      ...(await changedGitlinks(git, base)),
      ...(await touchedSubmodules(git, project.template.submodules.declared)),
    ]),
  ];
}

/** The documents on loan that the worker has changed. */
export async function editedDocuments(git: Git, { copiedFiles }: PlanRepo): Promise<string[]> {
  const documents = copiedFiles.documents.filter((path) => path !== copiedFiles.plan);
  const read = (folder: string): Promise<(string | null)[]> =>
    Promise.all(documents.map((path) => git.api.readFile({ path: posix.join(folder, path) })));
  const [lent, now] = await Promise.all([read(copiedFiles.folder), read(git.folder)]);
  return documents.filter((_, index) => now[index] !== null && now[index] !== lent[index]);
}

async function forPaths(git: Git, args: string[], paths: string[]): Promise<void> {
  if (paths.length === 0) return;
  await git.run([...args, '--pathspec-from-file=-', '--pathspec-file-nul'], { stdin: paths.map(literal).join('\0') });
}

async function changedGitlinks(git: Git, base: string): Promise<string[]> {
  // Each change is two fields: `:old-mode new-mode …`, then its path.
  const fields = await git.list([
    'diff',
    '--cached',
    '--raw',
    '--no-renames',
    '--ignore-submodules=none',
    '-z',
    base,
    '--',
  ]);
  return fields.filter((_, index) => index % 2 === 1 && fields[index - 1]?.split(' ')[1] === GITLINK);
}

async function touchedSubmodules(git: Git, submodules: string[]): Promise<string[]> {
  if (submodules.length === 0) return [];
  const touched = await git.list([
    'diff',
    '--name-only',
    '--ignore-submodules=none',
    '-z',
    '--',
    ...submodules.map(literal),
  ]);
  // git does not look into the folder of a submodule that was never checked out.
  for (const path of submodules) {
    const { stdout } = await git.api.exec({ argv: ['ls', '-A', '--', path], cwd: git.folder, timeoutSeconds: 60 });
    if (stdout && !stdout.split('\n').includes('.git')) touched.push(path);
  }
  return touched;
}
