import type { GitHooks } from '../git/hooks.ts';
import type { Repository } from '../git/repository.ts';
import type { Host } from '../hosts/host.ts';
import type { SetupChooser } from './setup/setup-chooser.ts';
import type { WorkspaceOptions } from './workspace.ts';
import type { CopiedFiles } from './worktree/copied-files.ts';
import type { GitTemplate } from './worktree/git-template.ts';

/** What all the worktrees of a plan have in common. */
export interface PlanRepo extends Pick<
  WorkspaceOptions,
  'owner' | 'userCheckout' | 'rules' | 'commands' | 'sandbox' | 'rollout'
> {
  repository: Repository;
  template: GitTemplate;
  copiedFiles: CopiedFiles;
  hooks: GitHooks;
  setups: SetupChooser;
}

/** A plan's repository as set up on one host. */
export interface HostRepo extends PlanRepo {
  host: Host;
  /** The folder on the host that contains the plan's worktrees. */
  scratch: string;
  /** Makes a commit of the project's repository available to the worktrees on this host. */
  fetch(commit: string): Promise<void>;
}
