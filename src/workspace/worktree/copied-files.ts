/* Gathers the uncommitted files that each worktree gets a copy of: the plan, the documents beside it, and what `copy` names, such as `.env`. */
import { existsSync, lstatSync } from 'node:fs';
import { posix } from 'node:path';
import * as z from 'zod';
import { MycoError } from '../../core/errors.ts';
import { saysDiskIsFull } from '../../core/full-disk.ts';
import { someOf } from '../../core/text.ts';
import type { HostApi } from '../../hosts/protocol.ts';
import type { SandboxedFolder } from '../../hosts/sandbox/sandbox.ts';
import { literal, type Git } from '../../git/git.ts';
import { filesNamingCheckout, linksWithin } from './paths-to-checkout.ts';
import { hideAccept } from './hide-accept.ts';

/** The folder, in a workspace's scratch folder, that holds the copied files. Stored sessions have this name. */
export const COPIES_FOLDER = 'loans';
/** The file that lists the copied files, in the folder that holds them. No file of a repository can have this name. */
const LIST_FILE = '.git';
const COPY_SECONDS = 600;

const listSchema = z.object({
  /** The plan's path relative to the repository. Absent if the plan is outside it. */
  plan: z.string().optional(),
  /**
   * The tracked plans whose copy in a worktree differs from the commit, because the user has
   * uncommitted edits or because myco strips `accept` from the copy.
   */
  editedPlan: z.array(z.string()),
  /** Untracked Markdown beside the plan, and the plan itself if it is untracked. */
  documents: z.array(z.string()),
  /** The files that the plan's `copy` names, and the untracked files in the project's hooks folder. */
  copies: z.array(z.string()),
  /** The `copies` that are symlinks within the project, each with its relative target. They stay symlinks in a worktree. */
  links: z.record(z.string(), z.string()).default({}),
  /** The `copies` that contain the path of the user's checkout, as the scripts of a virtual environment do. */
  namingCheckout: z.array(z.string()).default([]),
});

/** Files of the user's checkout that a worktree gets although they are not committed, and never commits. */
export interface CopiedFiles extends z.infer<typeof listSchema> {
  /** The folder that holds the files as they were when the run began. */
  folder: string;
}

/** The files that an earlier run of the session gathered in `folder`, if they are still there. */
export async function readCopiedFiles(api: HostApi, folder: string): Promise<CopiedFiles | undefined> {
  const list = await api.readFile({ path: posix.join(folder, LIST_FILE) });
  return list ? { folder, ...listSchema.parse(JSON.parse(list)) } : undefined;
}

export async function gatherCopiedFiles(
  git: Git,
  planFile: string | undefined,
  {
    copy,
    hooksFolder,
    plansWithAccept,
  }: { copy: string[]; hooksFolder: string | undefined; plansWithAccept: string[] },
  into: SandboxedFolder,
  warn: (message: string) => void,
): Promise<CopiedFiles> {
  const { folder } = into;
  const [{ plan, editedPlan, documents }, named, hooks] = await Promise.all([
    planDocuments(git, planFile),
    filesToCopy(git, copy, warn),
    hooksFolder && hooksFolder !== '.' ? git.list(['ls-files', '--others', '-z', '--', literal(hooksFolder)]) : [],
  ]);
  const wanted = [...new Set([...named, ...hooks])];
  const links = await linksWithin(git, wanted);
  const gather = (paths: string[]): Promise<string[]> => copyInto(into, git, paths, warn);
  const copies = await gather(wanted.filter((path) => !(path in links)));
  const namingCheckout = copies.length > 0 ? await filesNamingCheckout(git, folder) : [];
  const secretive = plansWithAccept.map((path) => posix.relative(git.folder, path)).filter(isInside);
  const tracked =
    secretive.length > 0
      ? await git.list(['ls-tree', '--name-only', '-z', 'HEAD', '--', ...secretive.map(literal)])
      : [];
  const list = {
    plan,
    editedPlan: await gather([...new Set([...editedPlan, ...tracked])]),
    documents: await gather(documents.filter((path) => !wanted.includes(path))),
    copies: [...copies, ...Object.keys(links)],
    links,
    namingCheckout,
  };
  for (const path of [...list.editedPlan, ...list.documents, ...copies])
    if (secretive.includes(path)) await hideAccept(posix.join(folder, path));
  await git.api.writeFile({ path: posix.join(folder, LIST_FILE), text: JSON.stringify(list) });
  return { folder, ...list };
}

/** Finds the uncommitted parts of a plan that workers should see: edits to the plan, and the documents beside it. */
export async function planDocuments(
  git: Git,
  planFile: string | undefined,
): Promise<Pick<CopiedFiles, 'plan' | 'editedPlan' | 'documents'>> {
  const plan = planFile && posix.relative(git.folder, planFile);
  if (!plan || !isInside(plan)) return { editedPlan: [], documents: [] };
  const [editedPlan, documents] = await Promise.all([
    git.list(['diff', '--name-only', '-z', '--diff-filter=MT', 'HEAD', '--', literal(plan)]),
    documentsBeside(git, plan),
  ]);
  return { plan, editedPlan, documents };
}

/**
 * Copies `paths`, and resolves with those that were copied. A symlink is followed only as far as a sandboxed
 * worker could follow it. A dangling symlink, such as an editor's lock, is skipped.
 */
async function copyInto(
  { api, folder, isConfined }: SandboxedFolder,
  from: Git,
  paths: string[],
  warn: (message: string) => void,
): Promise<string[]> {
  const source = (path: string): string => posix.join(from.folder, path);
  const mayBeLink = (path: string): boolean => existsSync(source(path)) && !lstatSync(source(path)).isFile();
  const mayBeLinks = isConfined ? paths.filter(mayBeLink) : [];
  const plain = paths.filter((path) => !mayBeLinks.includes(path));
  const copied = await from.api.copy({ from: from.folder, to: folder, paths: plain, followLinks: true });
  for (const path of mayBeLinks) {
    const target = posix.join(folder, path);
    await from.api.makeFolder({ path: posix.dirname(target) });
    const cp = await api.exec({ argv: ['cp', '-RL', source(path), target], cwd: '/', timeoutSeconds: COPY_SECONDS });
    if (saysDiskIsFull(cp.stderr)) throw new MycoError('DiskFull', `Cannot copy ${path}.`, { output: cp.stderr });
    if (cp.exitCode === 0) copied.push(path);
    else warn(`${path} leads to something that the sandbox hides, so workers do not get it.`);
  }
  return copied;
}

/** Warns of the user's uncommitted changes that workers get no copy of. */
export function warnOfUncopied(uncommitted: string[], copied: string[], warn: (message: string) => void): void {
  const known = new Set(copied);
  const unseen = uncommitted.filter((path) => !known.has(path));
  if (unseen.length > 0) warn(`Workers will not see your uncommitted changes to ${someOf(unseen)}.`);
}

/** The paths that no task's commit may change. */
export function copiedPaths({ plan, documents, copies }: CopiedFiles): string[] {
  return [...(plan ? [plan] : []), ...documents, ...copies];
}

/** Uncommitted Markdown in the plan's folder. Subfolders count too, unless the plan is at the root, where they are the whole project. */
async function documentsBeside(git: Git, plan: string): Promise<string[]> {
  const folder = posix.dirname(plan);
  const within = folder === '.' ? '' : `${folder.replace(/[*?[\\]/g, '\\$&')}/**/`;
  const pathspecs = [literal(plan), `:(glob)${within}*.md`, `:(glob)${within}*.markdown`];
  const found = await Promise.all([
    git.list(['ls-files', '--others', '-z', '--exclude=node_modules', '--', ...pathspecs]),
    git.list(['diff', '--name-only', '-z', '--no-renames', '--diff-filter=A', 'HEAD', '--', ...pathspecs]),
  ]);
  return found.flat().filter((path) => !path.endsWith('/'));
}

export async function filesToCopy(git: Git, patterns: string[], warn: (message: string) => void): Promise<string[]> {
  const copies: string[] = [];
  for (const pattern of patterns) {
    if (!isInside(posix.normalize(pattern))) {
      const hint = 'Give each path from the root of the repository.';
      throw new MycoError('PlanInvalid', `\`copy\` names ${pattern}, which is outside the repository.`, { hint });
    }
    const found = await git.list(['ls-files', '--others', '-z', '--', `:(glob)${pattern}`]);
    if (found.length === 0) warn(`\`copy\` names ${pattern}, but no untracked or ignored file matches it.`);
    copies.push(...found.map((path) => path.replace(/\/$/, '')));
  }
  return copies;
}

function isInside(path: string): boolean {
  return !posix.isAbsolute(path) && path !== '..' && !path.startsWith('../');
}
