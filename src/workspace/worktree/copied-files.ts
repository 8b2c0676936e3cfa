import { existsSync, lstatSync } from 'node:fs';
import { posix } from 'node:path';
import * as z from 'zod';
import { MycoError } from '../../core/errors.ts';
import type { HostApi } from '../../hosts/protocol.ts';
import type { SandboxedFolder } from '../../hosts/sandbox/sandbox.ts';
import { literal, type Git } from '../../git/git.ts';
import { filesNaming, linksWithin } from './paths-to-checkout.ts';

/** No file of a repository can have this name. */
const LIST = '.git';
const COPY_SECONDS = 600;

const lentSchema = z.object({
  /** The plan's path in the repository, if it is in it. */
  plan: z.string().optional(),
  /** The plan, if it is tracked and has been edited. */
  editedPlan: z.array(z.string()),
  /** Untracked Markdown beside the plan, and the plan itself if it is untracked. */
  documents: z.array(z.string()),
  /** What `copy` names. */
  copies: z.array(z.string()),
  /** Those of the copies that are links within the project, each with its relative target. They stay links. */
  links: z.record(z.string(), z.string()).default({}),
  /** Those of the copies whose text names the checkout, as the scripts of a virtual environment do. */
  namingCheckout: z.array(z.string()).default([]),
});

/** Files of the user's checkout that a worktree gets although they are not committed, and never commits. */
export interface CopiedFiles extends z.infer<typeof lentSchema> {
  /** Holds them as they were when the run began. */
  folder: string;
}

/** The loans that an earlier run gathered in `folder`, if they are still there. */
export async function readCopiedFiles(api: HostApi, folder: string): Promise<CopiedFiles | undefined> {
  const list = await api.readFile({ path: posix.join(folder, LIST) });
  return list ? { folder, ...lentSchema.parse(JSON.parse(list)) } : undefined;
}

export async function gatherCopiedFiles(
  git: Git,
  planFile: string | undefined,
  { copy, hooksFolder }: { copy: string[]; hooksFolder: string | undefined },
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
  const lend = (paths: string[]): Promise<string[]> => copyInto(into, git, paths, warn);
  const copies = await lend(wanted.filter((path) => !(path in links)));
  const namingCheckout = copies.length > 0 ? await filesNaming(git, folder) : [];
  const lent = {
    plan,
    editedPlan: await lend(editedPlan),
    documents: await lend(documents.filter((path) => !wanted.includes(path))),
    copies: [...copies, ...Object.keys(links)],
    links,
    namingCheckout,
  };
  await git.api.writeFile({ path: posix.join(folder, LIST), text: JSON.stringify(lent) });
  return { folder, ...lent };
}

/** What workers are to see of a plan, besides what is committed. */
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

/** Links are followed, but only as far as a worker could follow them itself. One that leads nowhere, such as an editor's lock, is left. */
async function copyInto(
  { api, folder, isConfined }: SandboxedFolder,
  from: Git,
  paths: string[],
  warn: (message: string) => void,
): Promise<string[]> {
  const source = (path: string): string => posix.join(from.folder, path);
  const mayLead = paths.filter((path) => isConfined && existsSync(source(path)) && !lstatSync(source(path)).isFile());
  const plain = paths.filter((path) => !mayLead.includes(path));
  const copied = await from.api.copy({ from: from.folder, to: folder, paths: plain, followLinks: true });
  for (const path of mayLead) {
    const target = posix.join(folder, path);
    await from.api.makeFolder({ path: posix.dirname(target) });
    const { exitCode } = await api.exec({
      argv: ['cp', '-RL', source(path), target],
      cwd: '/',
      timeoutSeconds: COPY_SECONDS,
    });
    if (exitCode === 0) copied.push(path);
    else warn(`${path} leads to something that the sandbox hides, so workers do not get it.`);
  }
  return copied;
}

/** The paths that no task's commit may change. */
export function copiedPaths({ plan, documents, copies }: CopiedFiles): string[] {
  return [...(plan ? [plan] : []), ...documents, ...copies];
}

/** A plan with a folder of its own has its specs in subfolders too. At the top, those are the whole project. */
async function documentsBeside(git: Git, plan: string): Promise<string[]> {
  const folder = posix.dirname(plan);
  const within = folder === '.' ? '' : `${folder.replace(/[*?[\\]/g, '\\$&')}/**/`;
  const specs = [literal(plan), `:(glob)${within}*.md`, `:(glob)${within}*.markdown`];
  const found = await Promise.all([
    git.list(['ls-files', '--others', '-z', '--exclude=node_modules', '--', ...specs]),
    git.list(['diff', '--name-only', '-z', '--no-renames', '--diff-filter=A', 'HEAD', '--', ...specs]),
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
