/* Decides which paths an agent's sandbox can write, can read and hides. */
import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import type { Locations } from '../../config/locations.ts';
import type { Settings } from '../../config/schema.ts';
import { fromHome, isUnder } from '../../core/paths.ts';
import { ANYWHERE, textIfReadable } from '../../core/project-file.ts';
import type { HostLayout } from '../host.ts';
import type { Confinement } from '../protocol.ts';
import { WORKTREES } from '../work-folder.ts';
import { ALWAYS_HIDDEN, HIDDEN_FROM_MODELS, MASKED_FOR_MODELS } from './private-paths.ts';

/** Who is confined, and to what. */
export interface SandboxScope {
  folder: string;
  /** False for a read-only view. */
  writes: boolean;
  /** Commands with the same owner share a temporary folder. */
  owner: string;
  /** Hides the user's checkout, except for its `.git`, whose objects a worktree uses. */
  hidesCheckout?: boolean;
  /** Set for a model's own commands, from which more secrets are kept than from `setup` and gates. */
  isForModel?: boolean;
  /** Opens the whole of the user's checkout, with git's folders, as for the root of a chat. */
  opensCheckout?: boolean;
  /** Whether this is a child agent that writes in its chat's checkout. Such a child cannot change git's or agents' settings files. */
  sharesCheckout?: boolean;
  /** What the user's rules keep from being read, and from being changed. */
  denied?: { unreadable: string[]; unwritable: string[] };
}

export interface PolicyInputs {
  settings: Settings;
  layout: HostLayout;
  /** Given only for the local host. */
  local?: { locations: Locations; identityFiles: string[]; tokenFiles?: string[] };
}

/** The folder for the long output of confined commands, which cannot read the output of unconfined commands. */
export function confinedOutputOf({ session }: HostLayout): string {
  return posix.join(session, 'output', 'confined');
}

/** The parent of a session's sandbox temporary folders. On macOS commands see this path, so it avoids dot folders, which some tools skip. */
export function tempRootOf({ session, work }: HostLayout): string {
  return posix.join(isUnder(work, session) ? session : work, 'tmp');
}

export function tempFolderOf(layout: HostLayout, owner: string): string {
  return posix.join(tempRootOf(layout), createHash('sha256').update(owner).digest('hex').slice(0, 12));
}

/** What the sandbox allows one agent. rules.ts, caches.ts and wrap-command.ts add the rules that apply to every agent. */
export function confinementOf(scope: SandboxScope, { settings, layout, local }: PolicyInputs): Confinement {
  const { folder, writes, owner, hidesCheckout } = scope;
  const { userHome, mycoHome, work, mirror } = layout;
  const project = local?.locations.project;
  const resolved = (path: string): string => posix.resolve(project ?? userHome, fromHome(path, userHome));
  const [granted, readable] = [settings.sandbox.writable.map(resolved), settings.sandbox.readable.map(resolved)];
  const forModel = (paths: string[]): string[] =>
    scope.isForModel ? paths.map((path) => posix.join(userHome, path)) : [];
  const masked = forModel(MASKED_FOR_MODELS).filter((path) => ![...granted, ...readable].includes(path));
  // Skill folders stay readable, so that agents can run the skills' scripts.
  const agentHomes = local ? [local.locations.claudeHome, local.locations.codexHome] : [];
  const skills = [mycoHome, posix.join(userHome, '.claude'), ...agentHomes].map((path) => posix.join(path, 'skills'));
  const gitFolders = project ? gitFoldersOf(project) : [];
  // For a project that is the home folder, `.myco` is myco's own, and must stay hidden.
  const checkout = (project ? [project, posix.join(project, '.myco')] : []).filter((path) => path !== mycoHome);
  // A checkout that holds the home folder is not hidden, since that would hide the user's tools too.
  const isHidden = hidesCheckout && project && !isUnder(userHome, project);
  const opened = scope.opensCheckout && project ? { project, cwd: folder, isRoot: true } : undefined;
  const shared = scope.sharesCheckout && project ? { project, cwd: folder, isRoot: false } : undefined;
  // A chat whose project is `/` does not get the whole disk as a writable folder.
  const own = opened ? [opened.project].filter((path) => path !== '/') : [folder];
  const { unreadable = [], unwritable = [] } = scope.denied ?? {};
  return {
    checkout: opened ?? shared,
    writable: writes ? [...own, ...granted] : [],
    caches: writes ? posix.join(mycoHome, 'caches') : undefined,
    guarded: opened ? [] : [folder, ...gitFolders, ...(isHidden ? [] : checkout)],
    unwritable,
    hidden: [
      ...[...ALWAYS_HIDDEN, WORKTREES].map((path) => posix.join(userHome, path)),
      ...forModel(HIDDEN_FROM_MODELS),
      mycoHome,
      ...(isUnder(tempRootOf(layout), work) ? [tempRootOf(layout)] : []),
      ...(local?.identityFiles ?? []),
      ...(isHidden ? [project] : []),
      ...unreadable,
    ],
    masked: [...(local?.tokenFiles ?? []), ...masked],
    readable,
    isForModel: scope.isForModel,
    visible: [userHome, work, confinedOutputOf(layout), mirror, ...skills, ...gitFolders.flatMap(alternatesOf)],
    temp: tempFolderOf(layout, owner),
    network: settings.sandbox.network === true,
    allowedHosts: Array.isArray(settings.sandbox.network) ? settings.sandbox.network : undefined,
    passEnv: settings.shell.pass_env,
  };
}

/** A repository's alternate object folders, as from `git clone --reference`. The sandbox must show them, even in the user's `/tmp`. */
function alternatesOf(gitFolder: string): string[] {
  const objects = posix.join(gitFolder, 'objects');
  const listed =
    textIfReadable(posix.join(objects, 'info', 'alternates'), { root: ANYWHERE, maxBytes: 64 * 1024 }) ?? '';
  return listed.split('\n').flatMap((line) => (line.endsWith('/objects') ? posix.resolve(objects, line) : []));
}

/** A checkout's git folders, including those outside it if it is a linked worktree or a submodule. */
function gitFoldersOf(project: string): string[] {
  const dotGit = posix.join(project, '.git');
  const linked = /^gitdir: (.*)/.exec(textIfReadable(dotGit, { root: ANYWHERE, maxBytes: 8192 }) ?? '')?.[1];
  return linked ? [dotGit, posix.resolve(project, linked).replace(/\/worktrees\/[^/]+$/, '')] : [dotGit];
}
