import { posix } from 'node:path';
import type { Address } from '../core/address.ts';
import { MycoError } from '../core/errors.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { DEFAULT_ATTEMPTS } from './resolve-plan.ts';
import type { MergeTarget, WorkspaceFactory } from './workspace-factory.ts';

const LONGEST_TITLE = 72;

/** A child that was spawned into a worktree: a plan of one task, merged straight into its parent's folder. */
export class IsolatedChild {
  private constructor(
    private readonly workspaces: WorkspaceFactory,
    private readonly rollout: Rollout,
    private readonly ground: MergeTarget,
    readonly workspace: Workspace,
  ) {}

  static async open(
    workspaces: WorkspaceFactory,
    rollout: Rollout,
    parent: LiveAgent,
    child: Address,
  ): Promise<IsolatedChild> {
    const ground = workspaces.groundOf(parent);
    return new IsolatedChild(
      workspaces,
      rollout,
      ground,
      await workspaces.worktrees(child, ground, ground.destination, 'each'),
    );
  }

  record(child: Address, words: string): void {
    const [id, title] = [posix.basename(child), (words.split('\n', 1)[0] ?? '').slice(0, LONGEST_TITLE)];
    const options = { ...this.ground.rules, attempts: DEFAULT_ATTEMPTS, merge: true };
    const tasks = [{ task: child, id, title, after: [], state: 'open' as const }];
    this.rollout.appendNoWait({
      type: 'plan.started',
      plan: child,
      file: null,
      ...this.workspace.origin,
      options,
      tasks,
    });
  }

  /** It is engaged by the time that this first waits. */
  async run(agent: LiveAgent): Promise<void> {
    const { workspaces, rollout, ground, workspace } = this;
    const { address, role: workerRole, model: workerModel } = agent;
    const { id, title, ending: recorded } = rollout.state.task(address);
    const runner = workspaces.runner(ground, {
      workspace,
      background: { rules: ground.rules },
      maxAttempts: DEFAULT_ATTEMPTS,
      runSubplan: () => Promise.reject(new MycoError('Internal', `${address} has no plan.`)),
    });
    const hosts = agent.hosts.length > 0 ? agent.hosts : undefined;
    const task = { id, title, body: '', after: [], files: [], hosts, workerRole, workerModel };
    const seat = runner.seat(task, agent, { quietly: false });
    const ending = recorded ?? (await seat.run(() => ({ reports: [], corrections: [], redBase: undefined })));
    try {
      if (!recorded) await rollout.append({ type: 'task.ended', task: address, ...ending });
      await workspace.close();
    } finally {
      await seat.end(ending);
    }
  }
}
