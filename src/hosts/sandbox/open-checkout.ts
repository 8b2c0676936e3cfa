/*
 * The rules that let the root of a chat change the user's checkout and commit in it, but not change the settings and hooks
 * of git and of agents. Only a path that exists can be made read-only, so a missing one gets a placeholder that has no
 * effect.
 */
import fs from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { isUnder } from '../../core/paths.ts';
import type { Confinement } from '../protocol.ts';
import { namesIn } from './cache-links.ts';
import { findGitFolders, pathsThatSteerGit } from './git-folders.ts';
import { makeIfMissing, rulesFor, type Rule } from './rules.ts';

export type OpenCheckout = NonNullable<Confinement['checkout']>;
type ChatPlace = Pick<OpenCheckout, 'project' | 'cwd'>;

interface CheckoutGuards {
  unwritable: string[];
  /** Folders that can be written in, but not renamed. */
  pinned: Rule[];
}

/** A file or folder that is created only so that its path can be made read-only. `text` is absent for a folder. */
interface Placeholder {
  path: string;
  text?: string;
  /** Whether this placeholder is made only if its folder would otherwise be empty. */
  isFiller?: boolean;
}

/** An empty folder does not show in `git status`, so these can have placeholders. */
const SETTINGS_FOLDERS = ['.myco', '.claude', '.codex'];
const OTHER_SETTINGS = ['.mcp.json', '.gemini', '.cursor', '.opencode', 'opencode.json', 'opencode.jsonc', '.envrc'];
/** Folders of programs that stay read-only if the checkout contains the home folder, as do the home folder's dotfiles. */
const HOME_PROGRAMS = ['bin', 'Library', 'Applications'];
/** A `commondir` that names its own folder, which is what git assumes without one. */
const SAME_FOLDER = './.\n';
/** A `.gitignore` for an empty placeholder folder. Without it, `git clean` and `git stash -u` try to remove the folder, and fail. */
const IGNORES_ITSELF = '# myco removes this file when its chat closes.\n/.gitignore\n';

/**
 * Makes the checkout's placeholders, and returns the paths to protect. Called for each command, since the user may have
 * added a repository or a submodule since the last.
 */
export function guardCheckout(checkout: OpenCheckout, env: NodeJS.ProcessEnv): CheckoutGuards {
  const { project, cwd, isRoot } = checkout;
  const { repositories, linked } = findGitFolders(project);
  const placeholders = placeholdersOf(checkout);
  for (const { path, text, isFiller } of placeholders) {
    if (isFiller && namesIn(dirname(path)).length > 0) continue;
    if (text === undefined) makeIfMissing(path);
    else if (!fs.existsSync(path)) orElse(undefined, () => fs.writeFileSync(path, text, { flag: 'wx' }));
  }
  const steering = pathsThatSteerGit(project, repositories, env).filter((path) =>
    [project, ...repositories].some((open) => isUnder(path, open)),
  );
  for (const path of steering) if (!path.endsWith('/.git')) makeIfMissing(path);
  const guarded = [
    ...placeholders.map(({ path }) => path),
    ...repositories.map((folder) => join(folder, 'config')),
    // `modules` gets no placeholder here, since git would then refuse to remove that worktree.
    ...linked.flatMap((folder) => ['commondir', 'gitdir', 'modules'].map((name) => join(folder, name))),
    ...[project, cwd].flatMap((folder) => ['.git', ...OTHER_SETTINGS].map((name) => join(folder, name))),
    ...steering,
    ...homeSettingsIn(project),
  ];
  // The parents of guarded paths are pinned: otherwise a command could rename one, and make an unguarded folder in its place.
  const parents = steering.flatMap((path) => foldersBetween(isRoot ? project : cwd, dirname(path)));
  // A pinned folder is writable, so a parent that is a link is left out: its target would become writable.
  const isOpen = (folder: string): boolean =>
    isReal(folder) && ![...guarded, ...repositories].some((path) => isUnder(folder, path));
  const pinned = [...parents.filter(isOpen), ...(isRoot ? [...repositories, ...linked] : [])];
  return {
    unwritable: guarded.filter((path) => !pinned.includes(path)),
    pinned: rulesFor('write', pinned).map((rule) => ({ ...rule, isPinned: true })),
  };
}

/** Removes the placeholders that are still as they were made. */
export function removePlaceholders(checkout: ChatPlace): void {
  for (const { path, text } of placeholdersOf(checkout).reverse())
    orElse(undefined, () => {
      if (text === undefined) fs.rmdirSync(path);
      else if (fs.lstatSync(path).size === text.length && fs.readFileSync(path, 'utf8') === text) fs.unlinkSync(path);
    });
}

function placeholdersOf({ project, cwd }: ChatPlace): Placeholder[] {
  const { repositories, linked } = findGitFolders(project);
  const inside = (folder: string, names: string[], text?: string): Placeholder[] =>
    names.map((name) => ({ path: join(folder, name), text }));
  const isHomeOpen = isUnder(homedir(), project);
  const tops = [...new Set([project, cwd])];
  const settings = tops.flatMap((folder) => inside(folder, SETTINGS_FOLDERS));
  return [
    ...repositories.flatMap((folder) => [
      ...inside(folder, ['hooks', 'modules', 'worktrees']),
      ...inside(folder, ['commondir'], SAME_FOLDER),
      ...inside(folder, ['config.worktree'], ''),
    ]),
    ...linked.flatMap((folder) => inside(folder, ['config.worktree'], '')),
    ...tops.flatMap((folder) => inside(folder, ['.git'])),
    ...settings,
    ...settings.map(({ path }) => ({ path: join(path, '.gitignore'), text: IGNORES_ITSELF, isFiller: true })),
    ...(isHomeOpen ? [...inside(homedir(), ['.config']), ...inside(homedir(), ['.gitconfig'], '')] : []),
  ];
}

function homeSettingsIn(project: string): string[] {
  const home = homedir();
  if (!isUnder(home, project)) return [];
  const names = namesIn(home).filter((name) => name.startsWith('.') || HOME_PROGRAMS.includes(name));
  return names.map((name) => join(home, name));
}

/** `folder` and those above it, up to but without `top`. */
function foldersBetween(top: string, folder: string): string[] {
  return folder === top || !isUnder(folder, top) ? [] : [folder, ...foldersBetween(top, dirname(folder))];
}

/** Whether a path exists, and leads through no link. */
function isReal(path: string): boolean {
  return fs.existsSync(path) && fs.realpathSync.native(path) === path;
}
