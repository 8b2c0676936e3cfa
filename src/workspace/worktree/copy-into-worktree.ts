import { posix } from 'node:path';
import { withFolderReplaced } from '../../core/paths.ts';
import { literal, type Git } from '../../git/git.ts';
import type { HostRepo } from '../plan-repo.ts';

const MAKE_LINKS = `xargs -0 -n 2 sh -c 'mkdir -p "$(dirname "$0")" && ln -sfn -- "$1" "$0"'`;

/** Puts the copied files into one worktree, and removes the plan's documents whenever a gate or hook is to run. */
export class WorktreeCopies {
  constructor(
    private readonly git: Git,
    private readonly project: HostRepo,
    private mayHaveDocuments: boolean,
  ) {}

  /** Adds the files that `copy` names. Symlinks and paths in them that led to the user's checkout are pointed at the worktree. */
  async addCopies(): Promise<void> {
    const { copiedFiles, host, userCheckout } = this.project;
    const { folder } = this.git;
    await this.#add(copiedFiles.copies);
    const links = Object.entries(copiedFiles.links).map(([path, target]) => `./${path}\0${target}\0`);
    if (links.length > 0) await this.git.shell(MAKE_LINKS, [], { stdin: links.join('') });
    for (const path of copiedFiles.namingCheckout) {
      const original = await host.api.readFile({ path: posix.join(copiedFiles.folder, path) });
      const text = withFolderReplaced(original ?? '', userCheckout, folder);
      await host.api.writeFile({ path: posix.join(folder, path), text, within: folder });
    }
  }

  /** Adds the plan as the user has it, and the documents beside it. */
  async addDocuments(): Promise<void> {
    const { editedPlan, documents } = this.project.copiedFiles;
    this.mayHaveDocuments = true;
    await this.#add([...editedPlan, ...documents]);
    if (editedPlan.length > 0) await this.git.run(['update-index', '--skip-worktree', '--', ...editedPlan]);
  }

  /** Removes the plan's documents, so that a gate or hook sees only what will land. A formatter could fail on the uncommitted plan. */
  async removeDocuments(): Promise<void> {
    const { editedPlan, documents } = this.project.copiedFiles;
    if (!this.mayHaveDocuments) return;
    if (documents.length > 0)
      await this.git.run(['clean', '--quiet', '--force', '-x', '--', ...documents.map(literal)]);
    if (editedPlan.length > 0) {
      await this.git.attempt(['update-index', '--no-skip-worktree', '--', ...editedPlan]);
      await this.git.attempt(['checkout-index', '--force', '--index', '--', ...editedPlan]);
    }
    this.mayHaveDocuments = false;
  }

  async #add(paths: string[]): Promise<void> {
    if (paths.length === 0) return;
    await this.git.api.copy({ from: this.project.copiedFiles.folder, to: this.git.folder, paths, followLinks: false });
  }
}
