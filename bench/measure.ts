import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { orElse } from '../src/core/errors.ts';

const SAMPLE_MS = 50;
const PAGES_A_MEGABYTE = 256;
const TICKS_A_SECOND = 100;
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
  /** The highest sum of their resident sets. */
  megabytes: number;
}

export async function measure(
  { argv, cwd, env }: Launch,
  onStart?: (pid: number) => void,
): Promise<Cost & { stdout: string }> {
  const [cpuBefore, start] = [reapedCpuSeconds(), performance.now()];
  const child = spawn(argv[0] ?? '', argv.slice(1), { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  onStart?.(child.pid ?? 0);
  let megabytes = 0;
  const sampler = setInterval(() => (megabytes = Math.max(megabytes, megabytesUnder(child.pid ?? 0))), SAMPLE_MS);
  const printed = Promise.all([text(child.stdout), text(child.stderr)]);
  const [code] = (await once(child, 'exit')) as [number | null];
  const seconds = (performance.now() - start) / 1000;
  clearInterval(sampler);
  const [stdout, stderr] = await printed;
  if (code !== 0) throw new Error(`${argv.join(' ')} exited with ${code}:\n${stderr.slice(-2000)}`);
  return { seconds, cpuSeconds: reapedCpuSeconds() - cpuBefore, megabytes, stdout };
}

/** Only its wall time, which costs nothing to measure. */
export async function msOf({ argv: [program = '', ...args], cwd, env }: Launch): Promise<number> {
  const start = performance.now();
  await promisify(execFile)(program, args, { cwd, env, maxBuffer: Infinity });
  return performance.now() - start;
}

/** Of one process, with its threads, to the nanosecond. */
export function cpuMsOf(pid: number): number {
  const threads = readdirSync(`/proc/${pid}/task`);
  return sum(threads.map((id) => parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'latin1')) / 1e6));
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? NaN;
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

function reapedCpuSeconds(): number {
  const stat = statOf(process.pid);
  return (stat(16) + stat(17)) / TICKS_A_SECOND;
}

/** A fork that has yet to start its program shares its parent's pages, and is not counted. */
function megabytesUnder(pid: number): number {
  const stat = statOf(pid);
  const children = orElse([], () => readdirSync(`/proc/${pid}/task`)).flatMap(
    (thread) => orElse('', () => readFileSync(`/proc/${pid}/task/${thread}/children`, 'latin1')).match(/\d+/g) ?? [],
  );
  return (
    (stat(9) & FORKED_AND_NOT_EXECED ? 0 : stat(24) / PAGES_A_MEGABYTE) + sum(children.map(Number).map(megabytesUnder))
  );
}
