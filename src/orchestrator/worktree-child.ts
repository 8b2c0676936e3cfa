import { posix } from 'node:path';
import type { Address } from '../core/address.ts';
import { startOf } from '../core/cuts.ts';
import { MycoError } from '../core/errors.ts';
import type { Rollout } from '../rollout/rollout.ts';
import type { LiveAgent } from '../supervisor/registry.ts';
import type { Workspace } from '../workspace/workspace.ts';
import { recordPlanStart } from './records.ts';
import { DEFAULT_ATTEMPTS } from './resolve-plan.ts';
import type { TaskDrivers } from './task-drivers.ts';
import type { MergeTarget } from './workspace-factory.ts';
import type { Schedule } from '../task/task.ts';

const LONGEST_TITLE = 72;

const ALONE: Schedule = {
  upstream: () => ({ reports: [], corrections: [], redBase: undefined }),
  whyNotWaitFor: () => 'there is no plan',
};

/** A child that was spawned into a worktree. It runs as a plan of one task, which is merged straight into its parent's folder. */
export class WorktreeChild {
  constructor(
    private readonly drivers: TaskDrivers,
    private readonly rollout: Rollout,
    private readonly target: MergeTarget,
    readonly workspace: Workspace,
  ) {}

  record(child: Address, prompt: string): void {
    const [id, title] = [posix.basename(child), startOf(prompt.split('\n', 1)[0] ?? '', LONGEST_TITLE)];
    const options = { ...this.target.rules, attempts: DEFAULT_ATTEMPTS, merge: true };
    const tasks = [{ task: child, id, title, after: [], state: 'open' as const }];
    recordPlanStart({ plan: child, file: null, ...this.workspace.origin, options, tasks }, this.rollout);
  }

  /** Runs the child as a task, through to its merge. The agent has its assignment before this method first awaits. */
  async run(agent: LiveAgent): Promise<void> {
    const { drivers, rollout, target, workspace } = this;
    const { id, title, ending: recorded } = rollout.state.task(agent.address);
    const createDriver = drivers.factory(target, {
      workspace,
      planContext: { rules: target.rules },
      maxAttempts: DEFAULT_ATTEMPTS,
      triesAfterMerge: false,
      runSubplan: () => Promise.reject(new MycoError('Internal', `${agent.address} has no plan.`)),
    });
    const hosts = agent.hosts.length > 0 ? [...agent.hosts] : undefined;
    const driver = createDriver({ id, title, body: '', after: [], files: [], hosts }, agent);
    const ending = recorded ?? (await driver.run(ALONE));
    if (ending.status === 'asking' || ending.status === 'requeued')
      throw new MycoError('Internal', `${agent.address} has no plan to wait in.`);
    try {
      if (!recorded) driver.end(ending);
      await rollout.synced();
      await workspace.close();
    } finally {
      await driver.cleanUp(ending, { quietly: false });
    }
  }
}
