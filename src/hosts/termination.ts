/* Finds and signals the processes that a host has started. */
import { setTimeout as sleep } from 'node:timers/promises';
import { orElse } from '../core/errors.ts';
import { livingProcesses, parentsFirst, type LivingProcess } from './process-table.ts';

/** Every process that a host starts inherits this variable, so a process can be found after it has left its process group. */
export const TAG_VARIABLE = 'MYCO_PROCESS_TAG';

const GRACE_MS = { SIGTERM: 300, SIGKILL: 2000 };
const POLL_MS = 10;

/** Ends process groups, every process whose tag starts with `tag`, and their descendants: with SIGTERM, then SIGKILL. */
export async function terminate(groups: Iterable<number>, tag: string): Promise<void> {
  const ids = new Set(groups);
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    const targets = findProcesses(ids, tag);
    // The search can miss a process that forks and exits meanwhile, so the groups are killed anyway.
    if (targets.length === 0) return ids.forEach(killGroup);
    // Signal each target's whole group: a child in the middle of exec shows no tag, but is still in its parent's group.
    for (const { group } of targets) ids.add(group);
    for (const id of ids) send(-id, signal);

    // The targets are not all children of this process, so there is no exit event to wait for.
    const pids = targets.map(({ pid }) => pid);
    const deadline = performance.now() + GRACE_MS[signal];
    while (livingProcesses(pids).length > 0 && performance.now() < deadline) await sleep(POLL_MS);
  }
}

/**
 * Interrupts commands of the shell in group `group`. Call the result as each command begins, to get a function that interrupts the command as
 * Ctrl-C would, but spares what earlier commands left running. `sparesLeader` spares a sandbox process that leads the group,
 * since it would die and leave the rest running.
 */
export function createInterrupter(group: number, sparesLeader: boolean): () => () => void {
  const members = (all = livingProcesses()): number[] => all.filter((it) => it.group === group).map(({ pid }) => pid);
  let shell: number[] | undefined;
  return () => {
    const before = members();
    const own = (shell ??= before);
    return () => {
      const all = livingProcesses();
      const parents = new Map(all.map(({ pid, parent }) => [pid, parent]));
      const isEarlier = (pid: number): boolean =>
        pid > 1 && !own.includes(pid) && (before.includes(pid) || isEarlier(parents.get(pid) ?? 0));
      // A shell must get the signal before its child does, or it may see the child end and go on to its next step.
      for (const pid of members(parentsFirst(all)))
        if (!isEarlier(pid) && !(sparesLeader && pid === group)) send(pid, 'SIGINT');
    };
  };
}

export function killGroup(group: number): void {
  send(-group, 'SIGKILL');
}

export function isGroupRunning(group: number): boolean {
  return send(-group, 0);
}

function send(target: number, signal: NodeJS.Signals | 0): boolean {
  return orElse(false, () => process.kill(target, signal));
}

/**
 * Finds the processes in `groups`, those with the tag (`setsid` and daemons leave their group), and their descendants
 * (which can clear the tag).
 */
function findProcesses(groups: Set<number>, tag: string): LivingProcess[] {
  // The kernel's threads are in group 0, and a signal to group 0 or 1 would go to myco itself, or to everything.
  const all = livingProcesses().filter(({ group }) => group > 1);
  const variable = `${TAG_VARIABLE}=${tag}`;
  const found = new Set(all.filter((it) => groups.has(it.group) || it.environment().includes(variable)));
  // A loop over a set also visits what is added during it.
  for (const { pid } of found) for (const child of all) if (child.parent === pid) found.add(child);
  return [...found];
}
