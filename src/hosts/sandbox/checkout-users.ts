/*
 * Counts the chats that have a checkout open, so that only the last to close removes the sandbox's placeholder files (see
 * open-checkout.ts). The other chats still need them.
 */
import { randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { orElse } from '../../core/errors.ts';
import { namesIn } from './cache-links.ts';
import { findGitFolders } from './git-folders.ts';
import { projectKey } from '../../config/locations.ts';
import { removePlaceholders, type OpenCheckout } from './open-checkout.ts';

/** The name prefix of a file that records a chat's project and folder, so that the last chat to close can tidy up after all of them. */
const PLACE_PREFIX = 'place-';

/** Notes that this process uses the checkout. Returns what to call when it no longer does. */
export function useCheckout({ project, cwd }: OpenCheckout, mycoHome: string): () => void {
  const folder = usersFolderOf(project, mycoHome);
  const mark = join(folder, `${process.pid}-${randomUUID()}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(mark, '');
  writeFileSync(join(folder, PLACE_PREFIX + projectKey(cwd)), `${project}\0${cwd}`);
  return () => {
    rmSync(mark, { force: true });
    tidyCheckout(project, mycoHome);
  };
}

/** Removes the placeholder files and folders that chats' sandboxes have made in the checkout, unless a chat still has it open. */
export function tidyCheckout(checkout: string, mycoHome: string): void {
  const folder = usersFolderOf(checkout, mycoHome);
  const isLive = (name: string): boolean => orElse(false, () => process.kill(Number.parseInt(name), 0));
  const names = namesIn(folder);
  if (names.some((name) => /^\d/.test(name) && isLive(name))) return;
  for (const place of names.filter((name) => name.startsWith(PLACE_PREFIX))) {
    const [project, cwd] = orElse('', () => readFileSync(join(folder, place), 'utf8')).split('\0');
    if (project && cwd) removePlaceholders({ project, cwd });
  }
  rmSync(folder, { recursive: true, force: true });
}

function usersFolderOf(project: string, mycoHome: string): string {
  // Linked worktrees share the placeholders in their repository's folder.
  const [shared = project] = findGitFolders(project).repositories;
  return join(mycoHome, 'open-checkouts', projectKey(shared));
}
