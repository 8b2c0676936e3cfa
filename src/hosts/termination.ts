import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Every process that a host starts inherits this, so it can be found after it has left its process group. */
export const TAG_VARIABLE = 'MYCO_PROCESS_TAG';

const GRACE_MS = 400;
const POLL_MS = 10;

/** Ends process groups, and on Linux every process whose tag starts with `tag`: politely, then by force. */
export async function terminate(groups: Iterable<number>, tag: string): Promise<void> {
  const groupIds = [...groups].map((group) => -group);
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    const targets = [...groupIds, ...taggedProcesses(tag)].filter((target) => send(target, signal));
    if (targets.length === 0) return;
    // They are not all our children, so there is no exit event to wait for.
    const deadline = performance.now() + GRACE_MS;
    while (targets.some((target) => send(target, 0)) && performance.now() < deadline) await sleep(POLL_MS);
  }
}

export function isGroupRunning(group: number): boolean {
  return send(-group, 0);
}

function send(target: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, signal);
  } catch {
    return false;
  }
}

/** `timeout`, `setsid` and daemons all leave the group that they were started in. */
function taggedProcesses(tag: string): number[] {
  if (process.platform !== 'linux') return [];
  const pids = readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`).includes(`${TAG_VARIABLE}=${tag}`);
    } catch {
      return false;
    }
  });
}
