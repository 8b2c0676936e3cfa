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

/** Paths under each host's home folder that hold credentials, and are hidden. */
const CREDENTIALS =
  `.ssh .gnupg .password-store .netrc .git-credentials .config/git/credentials .config/gh .config/glab-cli .config/tea
  .aws .azure .config/gcloud .boto .s3cfg .oci .config/doctl .config/rclone .kube .docker .vault-token .terraform.d .pulumi
  .pypirc .cargo/credentials .cargo/credentials.toml .config/op .local/share/keyrings Library/Keychains
  .myco .claude .claude.json .codex .gemini .local/share/opencode .config/opencode`.split(/\s+/);

/** Who is confined, and to what. */
export interface SandboxScope {
  folder: string;
  /** False for a read-only view. */
  writes: boolean;
  /** Commands with the same owner share a temporary folder. */
  owner: string;
  /** Hides the user's checkout, except for its `.git`, whose objects a worktree uses. */
  hidesCheckout?: boolean;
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
  const granted = settings.sandbox.writable.map((path) => posix.resolve(project ?? userHome, fromHome(path, userHome)));
  // Skill folders stay readable, so that agents can run the skills' scripts.
  const skills = [mycoHome, posix.join(userHome, '.claude')].map((path) => posix.join(path, 'skills'));
  const gitFolders = project ? gitFoldersOf(project) : [];
  // For a project that is the home folder, `.myco` is myco's own, and must stay hidden.
  const checkout = (project ? [project, posix.join(project, '.myco')] : []).filter((path) => path !== mycoHome);
  // A checkout that holds the home folder is not hidden, since that would hide the user's tools too.
  const isHidden = hidesCheckout && project && !isUnder(userHome, project);
  return {
    writable: writes ? [folder, ...granted] : [],
    caches: writes ? posix.join(mycoHome, 'caches') : undefined,
    guarded: [folder, ...gitFolders, ...(isHidden ? [] : checkout)],
    hidden: [
      ...[...CREDENTIALS, WORKTREES].map((path) => posix.join(userHome, path)),
      mycoHome,
      ...(isUnder(tempRootOf(layout), work) ? [tempRootOf(layout)] : []),
      ...(local?.identityFiles ?? []),
      ...(isHidden ? [project] : []),
    ],
    masked: local?.tokenFiles,
    visible: [userHome, work, confinedOutputOf(layout), mirror, ...skills, ...gitFolders.flatMap(alternatesOf)],
    temp: tempFolderOf(layout, owner),
    network: settings.sandbox.network,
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
