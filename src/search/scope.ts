import { existsSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { locate, type Locations } from '../config/locations.ts';
import { orElse } from '../core/errors.ts';
import { isUnder } from '../core/paths.ts';

export function realPathOf(path: string): string {
  return orElse(path, () => realpathSync(path));
}

/** What the project's registered folders mean to a searcher in one folder, which may be a worker's worktree. */
export class SearchScope {
  /** Absent for a searcher in the user's own checkout. */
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

  /** A worker gets its own copy of a folder of the project, and nobody gets the worktree of another. */
  foldersOf(roots: string[]): string[] {
    const { worktree } = this;
    const { project } = this.locations;
    const folders = roots.flatMap((root) => {
      if (isUnder(root, this.#sessions)) return worktree && isUnder(root, worktree) ? [root] : [];
      if (!worktree) return [root];
      if (!isUnder(root, project)) return isUnder(project, root) ? [root, worktree] : [root];
      const copy = this.ownCopyOf(root);
      // The worker may have put a link in its place.
      return existsSync(copy) && realPathOf(copy) === copy ? [copy] : [];
    });
    return [...new Set(folders)];
  }

  ownCopyOf(path: string): string {
    const { project } = this.locations;
    const isInCheckout = isUnder(path, project) && !isUnder(path, this.#sessions);
    return this.worktree && isInCheckout ? join(this.worktree, relative(project, path)) : path;
  }

  /** Whether a path of skills, instructions or memory is one that no agent and no repository can make a link of. */
  isUsersOwn(path: string): boolean {
    const { home, project } = this.locations;
    const inSessions = isUnder(path, this.#sessions) || isUnder(path, join(home, 'sessions'));
    return !inSessions && (!isUnder(path, project) || (isUnder(path, home) && !isUnder(project, home)));
  }
}
