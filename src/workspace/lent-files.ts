import { posix } from 'node:path';
import { withFolderReplaced } from '../core/paths.ts';
import { literal, type Git } from './git.ts';
import type { Outpost } from './worktree.ts';

const MAKE_LINKS = `xargs -0 -n 2 sh -c 'mkdir -p "$(dirname "$0")" && ln -sfn -- "$1" "$0"'`;

/** Puts the uncommitted files that a worktree is lent into it, and takes out again those that only its worker is to see. */
export class LentFiles {
  constructor(
    private readonly git: Git,
    private readonly project: Outpost,
    private mayHaveDocuments: boolean,
  ) {}

  /** Adds what `copy` names, with each link and path that led to the user's checkout leading to the worktree. */
  async addCopies(): Promise<void> {
    const { loans, machine, checkout } = this.project;
    const { folder } = this.git;
    await this.#add(loans.copies);
    const links = Object.entries(loans.links).map(([path, target]) => `./${path}\0${target}\0`);
    if (links.length > 0) await this.git.shell(MAKE_LINKS, [], { stdin: links.join('') });
    for (const path of loans.namingCheckout) {
      const text = withFolderReplaced(
        (await machine.host.readFile({ path: posix.join(loans.folder, path) })) ?? '',
        checkout,
        folder,
      );
      await machine.host.writeFile({ path: posix.join(folder, path), text, within: folder });
    }
  }

  /** Adds the plan as the user has it, and the documents beside it. */
  async addDocuments(): Promise<void> {
    const { editedPlan, documents } = this.project.loans;
    this.mayHaveDocuments = true;
    await this.#add([...editedPlan, ...documents]);
    if (editedPlan.length > 0) await this.git.run(['update-index', '--skip-worktree', '--', ...editedPlan]);
  }

  /** A gate or a hook must see only what will land: a formatter would else find fault with the plan. */
  async removeDocuments(): Promise<void> {
    const { editedPlan, documents } = this.project.loans;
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
    await this.git.host.copy({ from: this.project.loans.folder, to: this.git.folder, paths, followLinks: false });
  }
}
