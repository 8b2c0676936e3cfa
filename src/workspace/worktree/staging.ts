import { posix } from 'node:path';
import { isUnder } from '../../core/paths.ts';
import { literal, type Git } from '../../git/git.ts';
import { diffIndex, type ChangedEntry } from '../../git/tree-diff.ts';
import { copiedPaths } from './copied-files.ts';
import type { PlanRepo } from '../plan-repo.ts';
import type { Worktree } from './worktree.ts';

/** The file mode that git gives a submodule or a nested repository. */
const GITLINK = '160000';
const ADD_ALL = ['add', '--all', '--sparse', '--', '.'];

export interface Staged {
  /** Whether what is staged differs from the task's base. */
  hasChanges: boolean;
  /** The nested repositories and submodules that contain work, which a commit of the worktree cannot include. */
  nested: string[];
}

/** Stages a worker's work. The copied files and any nested repository are staged as they are in `base`. */
export async function stage(worktree: Worktree, project: PlanRepo, base: string): Promise<Staged> {
  const { git } = worktree;
  await worktree.refreshIndex();
  const unborn = (await git.succeeds(ADD_ALL)) ? [] : await addAroundRepositories(git);
  await runOnPaths(git, ['add', '--force'], await worktree.setupOutputs.changed());

  const changes = await diffIndex(git, base);
  const copied = copiedPaths(project.copiedFiles);
  const isCopied = ({ path }: ChangedEntry): boolean => copied.some((copy) => isUnder(`/${path}`, `/${copy}`));
  const gitlinks = changes.filter(({ after }) => after?.mode === GITLINK);
  const unstaged = [...new Set([...gitlinks, ...changes.filter(isCopied)])].map(({ path }) => path);
  await runOnPaths(git, ['reset', '--quiet', '--no-refresh', base], unstaged);

  const submodules = await touchedSubmodules(git, project.template.submodules.declared);
  const nested = [...unborn, ...gitlinks.map(({ path, before }) => (before ? path : `${path}/`)), ...submodules];
  return { hasChanges: changes.length > unstaged.length, nested: [...new Set(nested)] };
}

/** Stages all but the nested repositories, and resolves with those. git refuses to add one that has no commit. */
async function addAroundRepositories(git: Git): Promise<string[]> {
  const untracked = await git.list(['ls-files', '--others', '--exclude-standard', '-z']);
  const nested = untracked.filter((path) => path.endsWith('/'));
  await git.run([...ADD_ALL, ...nested.map((path) => `:(exclude,literal)${path}`)]);
  return nested;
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

async function touchedSubmodules(git: Git, submodules: string[]): Promise<string[]> {
  if (submodules.length === 0) return [];
  const touched = await git.list([
    'diff',
    '--ignore-submodules=none',
    '-z',
    '--name-only',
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
