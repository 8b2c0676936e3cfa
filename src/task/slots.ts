/* What a task waits for before it starts: a slot on a host, a slot among the agents, and a number for `MYCO_SLOT`. */

import { fallBackTo } from '../core/errors.ts';
import type { Host } from '../hosts/host.ts';
import type { HostSlot } from './placement.ts';
import { takeSlotNumber } from './slot-numbers.ts';
import type { LiveTask } from './task.ts';

/** What a running task holds. `release` frees the host's slot and the `MYCO_SLOT` number. The agent's slot is freed when the agent ends. */
export interface TaskSlots extends HostSlot {
  number: number;
}

export async function takeSlots(task: LiveTask, signal: AbortSignal): Promise<TaskSlots> {
  const onHost = await takeHostSlot(task, signal);
  await task.deps.supervisor.takeSlotUnlessPaused(task.agent, signal);
  const { number, release } = takeSlotNumber();
  return {
    host: onHost.host,
    number,
    release() {
      release();
      onHost.release();
    },
  };
}

async function takeHostSlot({ spec, facts, deps }: LiveTask, signal: AbortSignal): Promise<HostSlot> {
  const { placement, hostPool, landingHost, planContext, workspace } = deps;
  const { hosts, subplan } = spec;
  const current = facts.started && hostPool.get(facts.started.host);
  const withoutSlot = (host: Host): HostSlot => ({ host, release: () => undefined });
  // A task that has already merged only has to record its end, so it takes no slot and does not wait for a host that is down.
  if (current && facts.mergedAs)
    return withoutSlot(await current.connect({ signal }).then(() => current, fallBackTo(landingHost)));
  // A task with a subplan takes no host slot, since its subtasks need the slots. Nor does a spawned child, since
  // its parent may hold the host's last slot while it waits for the child.
  if (!hosts || subplan || !planContext.plan) return withoutSlot(hosts ? hostPool.get(hosts[0]) : landingHost);
  if (current && signal.aborted) return withoutSlot(current);
  return placement.claim({ hosts, current: current?.name, prepare: (host) => workspace.prepare(host), signal });
}
