import { execFile, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { orElse } from '../core/errors.ts';

export interface LivingProcess {
  pid: number;
  parent: number;
  group: number;
  /** Text with each of the process's variables as `NAME=value`. The text may hold keys, so it is only searched, never shown. */
  environment: () => string;
}

const HAS_PROC = process.platform === 'linux';
const MOST_OUTPUT_BYTES = 256 * 1024 * 1024;

/** All processes, or those in `pids`. Zombies are left out: they still accept signals, and in a container may never be reaped. */
export function livingProcesses(pids?: number[]): LivingProcess[] {
  if (HAS_PROC) return (pids ?? idsInProc()).flatMap(fromProc);
  return fromPs().filter(({ pid }) => pids?.includes(pid) ?? true);
}

/** Orders processes so that each comes after its parent process. Sorting by process id would not, since ids wrap around. */
export function parentsFirst<Process extends Pick<LivingProcess, 'pid' | 'parent'>>(processes: Process[]): Process[] {
  const pids = new Set(processes.map(({ pid }) => pid));
  const sorted = new Set(processes.filter(({ pid, parent }) => parent === pid || !pids.has(parent)));
  // A loop over a set also visits what is added during it.
  for (const { pid } of sorted) for (const child of processes) if (child.parent === pid) sorted.add(child);
  return [...sorted];
}

/** The current folder of each of the user's processes. Undefined if they cannot be found out. */
export async function workingFolders(): Promise<string[] | undefined> {
  if (HAS_PROC) return idsInProc().flatMap((pid) => orElse([], () => [readlinkSync(`/proc/${pid}/cwd`)]));
  // lsof exits with 1 if any process ends while it looks, so only its output counts.
  const listed = await new Promise<string>((resolve) => {
    const options = { cwd: '/', encoding: 'latin1', maxBuffer: MOST_OUTPUT_BYTES } as const;
    const args = ['-a', '-d', 'cwd', '-u', String(process.getuid?.()), '-Fn'];
    execFile('lsof', args, options, (_, stdout) => resolve(stdout));
  });
  return listed.match(/(?<=^n).*/gm)?.map(decodeLsofName);
}

/** Outside a UTF-8 locale, lsof prints each byte that is not ASCII as `\xNN`. */
function decodeLsofName(name: string): string {
  const bytes = name.replace(/\\x([\da-f]{2})/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return Buffer.from(bytes, 'latin1').toString();
}

function idsInProc(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

function fromProc(pid: number): LivingProcess[] {
  const read = (file: string): string => orElse('', () => readFileSync(`/proc/${pid}/${file}`, 'utf8'));
  const [, parent, group] = /^.*\) [^ZX] (\d+) (\d+) /s.exec(read('stat')) ?? [];
  return group ? [{ pid, parent: Number(parent), group: Number(group), environment: () => read('environ') }] : [];
}

function fromPs(): LivingProcess[] {
  const columns = ['pid=', 'ppid=', 'pgid=', 'stat=', 'command='].flatMap((column) => ['-o', column]);
  // With `e`, the environment follows the command.
  const { stdout, error } = spawnSync('ps', ['axeww', ...columns], { encoding: 'utf8', maxBuffer: MOST_OUTPUT_BYTES });
  if (error) return [];
  return [...stdout.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ]\S* (.*)/gm)].map(([, pid, parent, group, rest = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    environment: () => rest,
  }));
}
