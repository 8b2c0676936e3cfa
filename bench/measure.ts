import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { orElse } from '../src/core/errors.ts';

const SAMPLE_MS = 50;
const PAGES_A_MEGABYTE = 256;
const FORKED_AND_NOT_EXECED = 0x40;

export interface Launch {
  argv: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

/** Of a process and all below it. */
export interface Cost {
  seconds: number;
  cpuSeconds: number;
  /** The highest sum of their resident sets. Sampling it takes much of a core, so it is done only on request. */
  megabytes?: number;
}

/**
 * perf counts the CPU. The kernel's totals for a process's children would leave out all that runs in a sandbox, since nobody
 * waits for the first process of its pid namespace.
 */
export async function measure({ argv, cwd, env }: Launch, samplesMemory = false): Promise<Cost> {
  const counted = ['stat', '--field-separator=,', '--event=duration_time,task-clock', '--', ...argv];
  const perf = spawn('perf', counted, { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  let megabytes: number | undefined;
  const sample = (): number => (megabytes = Math.max(megabytes ?? 0, megabytesBelow(perf.pid ?? 0)));
  const sampler = samplesMemory ? setInterval(sample, SAMPLE_MS) : undefined;
  const [stdout, stderr] = await Promise.all([text(perf.stdout), text(perf.stderr), once(perf, 'exit')]);
  clearInterval(sampler);
  if (perf.exitCode !== 0)
    throw new Error(`${argv.join(' ')} exited with ${perf.exitCode}:\n${stdout.slice(-2000)}${stderr.slice(-2000)}`);
  const [nanoseconds, cpuMs] = [/(\d+),ns,duration_time/, /([\d.]+),msec,task-clock/].map((line) => line.exec(stderr));
  if (!nanoseconds || !cpuMs) throw new Error(`perf has counted nothing:\n${stderr.slice(-2000)}`);
  return { seconds: Number(nanoseconds[1]) / 1e9, cpuSeconds: Number(cpuMs[1]) / 1000, megabytes };
}

/** How many processes a command and all below it start a program in. */
export async function countPrograms({ argv, cwd, env }: Launch): Promise<number> {
  const log = `${env.HOME}/strace.log`;
  await msOf({ argv: ['strace', '-f', '--seccomp-bpf', '-e', 'trace=execve', '-o', log, ...argv], cwd, env });
  return new Set(readFileSync(log, 'utf8').match(/^\d+(?= +execve\()/gm)).size;
}

/** Only its wall time, which costs nothing to measure. */
export async function msOf({ argv: [program = '', ...args], cwd, env }: Launch): Promise<number> {
  const start = performance.now();
  await promisify(execFile)(program, args, { cwd, env, maxBuffer: Infinity });
  return performance.now() - start;
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? NaN;
}

export function median(values: number[]): number {
  return percentile(values, 0.5);
}

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** By the field numbers of proc(5). */
function statOf(pid: number): (field: number) => number {
  const fields = orElse('', () => readFileSync(`/proc/${pid}/stat`, 'latin1'))
    .replace(/^.*\) /s, '')
    .split(' ');
  return (field) => Number(fields[field - 3] ?? 0);
}

function megabytesBelow(pid: number): number {
  const children = orElse([], () => readdirSync(`/proc/${pid}/task`)).flatMap(
    (thread) => orElse('', () => readFileSync(`/proc/${pid}/task/${thread}/children`, 'latin1')).match(/\d+/g) ?? [],
  );
  return sum(children.map(Number).map((child) => megabytesOf(child) + megabytesBelow(child)));
}

/** A fork that has yet to start its program shares its parent's pages, and is not counted. */
function megabytesOf(pid: number): number {
  const stat = statOf(pid);
  return stat(9) & FORKED_AND_NOT_EXECED ? 0 : stat(24) / PAGES_A_MEGABYTE;
}
