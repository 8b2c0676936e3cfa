import { existsSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { locate, type Locations } from '../config/locations.ts';
import { orElse } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';

export function realPathOf(path: string): string {
  return orElse(path, () => realpathSync(path));
}

/** Maps the project's registered folders to the folders that one searcher sees, who may be working in a worktree. */
export class SearchScope {
  /** The searcher's worktree. Undefined for a searcher in the user's checkout. */
  readonly worktree: string | undefined;
  readonly #sessions: string;

  constructor(
    private readonly locations: Locations,
    folder: string,
  ) {
    this.#sessions = realPathOf(join(locations.home, 'sessions'));
    const { cwd, project: repository } = locate(folder, {});
    if (isUnder(cwd, this.#sessions)) this.worktree = isUnder(repository, this.#sessions) ? repository : cwd;
  }

  /** The folders to search. A worker gets its worktree's copy of a project folder, and never another's worktree. */
  foldersOf(roots: string[]): string[] {
    const { worktree } = this;
    const { project } = this.locations;
    const folders = roots.flatMap((root) => {
      if (isUnder(root, this.#sessions)) return worktree && isUnder(root, worktree) ? [root] : [];
      if (!worktree) return [root];
      if (!isUnder(root, project)) return isUnder(project, root) ? [root, worktree] : [root];
      const copy = this.ownCopyOf(root);
      // Skip the copy if the worker has replaced it with a symlink.
      return existsSync(copy) && realPathOf(copy) === copy ? [copy] : [];
    });
    return [...new Set(folders)];
  }

  ownCopyOf(path: string): string {
    const { project } = this.locations;
    const isInCheckout = isUnder(path, project) && !isUnder(path, this.#sessions);
    return this.worktree && isInCheckout ? join(this.worktree, relative(project, path)) : path;
  }

  /** Whether a skills or memory path is the user's own, which no agent or repository can replace with a symlink. */
  isTrustedPath(path: string): boolean {
    const { home, project } = this.locations;
    const inSessions = isUnder(path, this.#sessions) || isUnder(path, join(home, 'sessions'));
    return !inSessions && (!isUnder(path, project) || (isUnder(path, home) && !isUnder(project, home)));
  }
}
