import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { rulesFor, type Rule } from './rules.ts';

export const TEMPORARY = ['/tmp', '/var/tmp'];

/** Subfolders of a shared temporary folder that are hidden: they hold sockets that lead out of the sandbox, or myco's worktrees. */
const CLOSED_NAMES = /^(com\.apple\.launchd\.|tmux-|ssh-|myco-worktrees-)/;

let macUserFolders: string[] | undefined;

/** The rules for the host's temporary folders. `temp` is the command's own temporary folder. */
export function tempFolderRules(temp: string): Rule[] {
  const isMac = process.platform === 'darwin';
  const folders = rulesFor('replaced', [...TEMPORARY, ...(isMac ? (macUserFolders ??= askForUserFolders()) : [])]);
  const replaced = folders.map((rule): Rule => ({ ...rule, substitute: temp }));
  if (!isMac) return replaced;
  return [...replaced, ...folders.flatMap(({ path }) => protectionRules(path)), ...rulesFor('write', [temp])];
}

/** The user's folders under /var/folders, where `mktemp` and Apple's compilers write. */
function askForUserFolders(): string[] {
  return ['DARWIN_USER_TEMP_DIR', 'DARWIN_USER_CACHE_DIR'].flatMap((name) => {
    const { status, stdout } = spawnSync('getconf', [name], { encoding: 'utf8' });
    return status === 0 ? [stdout.trim()] : [];
  });
}

/** Protects entries of a temporary folder, which macOS shares. A socket is hidden, or a command could move it out and connect. */
function protectionRules(folder: string): Rule[] {
  const closed = orElse([], () => readdirSync(folder, { withFileTypes: true })).filter(
    (entry) => entry.isSocket() || (entry.isDirectory() && CLOSED_NAMES.test(entry.name)),
  );
  return [
    ...closed.map(({ name }): Rule => ({ path: join(folder, name), access: 'none' })),
    // Apple's `git` and `cc` look up in this file which program to run, so a writer could run code outside the sandbox.
    { path: join(folder, 'xcrun_db'), access: 'read' },
  ];
}
