import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Every process that a host starts inherits this, so it can be found after it has left its process group. */
export const TAG_VARIABLE = 'MYCO_PROCESS_TAG';

const GRACE_MS = { SIGTERM: 300, SIGKILL: 2000 };
const POLL_MS = 10;
const HAS_PROC = process.platform === 'linux';

/** Ends process groups, and on Linux every process whose tag starts with `tag`: politely, then by force. */
export async function terminate(groups: Iterable<number>, tag: string): Promise<void> {
  const ids = new Set(groups);
  for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
    const strays = HAS_PROC ? livingProcesses(ids, tag) : [];
    // The search can miss one that forks and exits meanwhile.
    if (HAS_PROC && strays.length === 0) return ids.forEach(killGroup);
    // A process shows no environment while it starts a program, but is in the group of the one that forked it.
    for (const { group } of strays) ids.add(group);
    const signalled = [...ids].map((id) => -id).filter((group) => send(group, signal));

    // They are not all our children, so there is no exit event to wait for.
    const isLeft = (): boolean =>
      HAS_PROC ? strays.some(({ pid }) => groupOf(pid)) : signalled.some((group) => send(group, 0));
    const deadline = performance.now() + GRACE_MS[signal];
    while (isLeft() && performance.now() < deadline) await sleep(POLL_MS);
  }
}

/**
 * For a shell that leads a group. Called as a command begins, the result gives the way to interrupt that as Ctrl-C would: on Linux,
 * not what earlier ones left running. A leader that is only a sandbox is spared, since it would die and leave the rest.
 */
export function interrupterOf(group: number, sparesLeader: boolean): () => () => void {
  if (!HAS_PROC) return () => () => void send(-group, 'SIGINT');
  const members = (): number[] => processIds().filter((pid) => groupOf(pid) === group);
  let shell: number[] | undefined;
  return () => {
    const before = members();
    const own = (shell ??= before);
    const isEarlier = (pid: number): boolean =>
      pid > 1 && !own.includes(pid) && (before.includes(pid) || isEarlier(parentOf(pid)));
    return () => {
      for (const pid of members()) if (!isEarlier(pid) && !(sparesLeader && pid === group)) send(pid, 'SIGINT');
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
  try {
    return process.kill(target, signal);
  } catch {
    return false;
  }
}

/** `timeout`, `setsid` and daemons all leave the group that they were started in. */
function livingProcesses(groups: Set<number>, tag: string): { pid: number; group: number }[] {
  return processIds().flatMap((pid) => {
    const group = groupOf(pid);
    return group && (groups.has(group) || readProc(pid, 'environ').includes(`${TAG_VARIABLE}=${tag}`))
      ? [{ pid, group }]
      : [];
  });
}

function processIds(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

/** Undefined once it is dead. A zombie is, though it still takes signals, and in a container may never be reaped. */
function groupOf(pid: number): number | undefined {
  const [, state, group] = /^.*\) (\S) \d+ (\d+)/s.exec(readProc(pid, 'stat')) ?? [];
  return state === undefined || 'ZX'.includes(state) ? undefined : Number(group);
}

function parentOf(pid: number): number {
  return Number(/^.*\) \S (\d+)/s.exec(readProc(pid, 'stat'))?.[1] ?? 0);
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}
