import { posix } from 'node:path';
import { someOf } from '../core/text.ts';
import { Git } from '../git/git.ts';
import { readGitHooks } from '../git/hooks.ts';
import { Repository, type Head } from '../git/repository.ts';
import type { PlanRepo } from './plan-repo.ts';
import { SetupChooser } from './setup/setup-chooser.ts';
import type { Destination, WorkspaceOptions } from './workspace.ts';
import {
  COPIES_FOLDER,
  copiedPaths,
  gatherCopiedFiles,
  readCopiedFiles,
  warnOfUncopied,
} from './worktree/copied-files.ts';
import { readGitTemplate } from './worktree/git-template.ts';

export interface OpenedRepo {
  project: PlanRepo;
  /** Where the destination was when the plan began. */
  start: Head;
  /** Whether an earlier run of the session began the plan. */
  hasBegun: boolean;
  warnings: string[];
}

/** Reads what a plan's worktrees need from the repository that its work is for, and gathers the files that they get copies of. */
export async function openPlanRepo(options: WorkspaceOptions, destination: Destination): Promise<OpenedRepo> {
  const { owner, rollout, hostPool, sandbox, userCheckout, planFile, rules, scope } = options;
  const { api } = hostPool.local;
  const scratch = posix.join((await hostPool.local.layout()).work, scope);
  const { started } = rollout.state.plans.get(owner) ?? {};
  const began = started?.base ? { branch: started.onto, commit: started.base } : undefined;
  const warnings: string[] = [];
  const warn = (message: string): void => void warnings.push(message);
  if (!began) await destination.landings.run(async () => destination.checkpoint?.());
  // Where git writes packs: a worktree's sandboxed git can write only in that worktree, and the user's `.git` is left alone.
  const outbox = destination.checkpoint ? posix.join(destination.folder, '.git') : scratch;
  const runsHooks = destination.folder !== userCheckout || !(await sandbox.opensCheckout(hostPool.local));
  const repository = await Repository.open(destination, outbox, runsHooks);
  const copiesFolder = posix.join(scratch, COPIES_FOLDER);
  const copiesScope = { folder: copiesFolder, writes: true, owner: copiesFolder };
  const copiesSandbox = await sandbox.confine(hostPool.local, copiesScope);
  const earlierCopies = began && (await readCopiedFiles(api, copiesFolder));
  const hooks = await readGitHooks(repository.git);
  const wanted = { copy: rules.copy, hooksFolder: hooks.projectFolder, plansWithAccept: options.plansWithAccept };
  const [start, template, copiedFiles, uncommitted] = await Promise.all([
    began ?? repository.startingPoint(),
    readGitTemplate(repository.git, hooks),
    earlierCopies ??
      gatherCopiedFiles(new Git(api, userCheckout).withoutHooks(), planFile, wanted, copiesSandbox, warn),
    began ? [] : repository.git.uncommitted(),
  ]);
  const outsideMyco = uncommitted.filter((path) => !path.startsWith('.myco/'));
  warnOfUncopied(outsideMyco, copiedPaths(copiedFiles), warn);
  const { declared } = template.submodules;
  if (declared.length > 0) warn(`No task can change a submodule: ${someOf(declared)}.`);
  const setups = new SetupChooser(options, repository.git, hooks, copiedFiles.copies, start.commit);
  const project = { ...options, repository, template, copiedFiles, hooks, setups };
  return { project, start, hasBegun: began !== undefined, warnings };
}
