/** Finds or installs a real model server, and runs it on loopback for the live tests. */
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { basename, delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { cacheFolder } from './small-model.ts';

export interface LiveServer {
  /** The origin, without `/v1`. */
  url: string;
  version: string;
  stop(): Promise<void>;
}

export const HOST = '127.0.0.1';
/** With more threads than there are idle cores, a server is many times slower. */
export const THREADS = Number(process.env.MYCO_LIVE_THREADS ?? 2);

const STARTUP_TIMEOUT_MS = 120_000;
const HEALTH_POLL_MS = 100;
const LOG_TAIL_CHARS = 4000;

export const runProgram = promisify(execFile);

/** The path of a program: from PATH, or else from conda-forge's package `spec`, which is installed once. */
export async function findOrInstall(name: string, spec: string): Promise<string> {
  const prefix = join(cacheFolder(), spec.split('=')[0]!);
  const cached = join(prefix, 'bin', name);
  const found = findOnPath(name) ?? (existsSync(cached) ? cached : undefined);
  if (found) return found;

  const micromamba = findOnPath('micromamba');
  if (!micromamba) throw new Error(`The live tests need ${name}. Put it on PATH, or install micromamba.`);
  await runProgram(micromamba, ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', spec]);
  return cached;
}

/** Starts a server, and resolves once `healthUrl` answers, with the function that stops it. */
export async function serve(
  program: string,
  args: string[],
  healthUrl: string,
  env = process.env,
): Promise<() => Promise<void>> {
  // In a process group of its own, since Ollama runs each model in a child process.
  const server = spawn(program, args, { env, detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
  await once(server, 'spawn');
  const closed = once(server, 'close');
  let logTail = '';
  server.stderr.setEncoding('utf8').on('data', (text: string) => (logTail = (logTail + text).slice(-LOG_TAIL_CHARS)));

  // The server has nothing to save, and on SIGTERM it would wait for open connections.
  const kill = () => isRunning(server) && process.kill(-server.pid!, 'SIGKILL');
  const interrupt = () => process.exit(1);
  process.once('exit', kill).once('SIGINT', interrupt).once('SIGTERM', interrupt);
  const stop = async () => {
    process.off('exit', kill).off('SIGINT', interrupt).off('SIGTERM', interrupt);
    kill();
    await closed;
  };

  try {
    await untilHealthy(server, healthUrl);
  } catch (cause) {
    await stop();
    throw new Error(`${basename(program)} did not start. Its log ends:\n${logTail}`, { cause });
  }
  return stop;
}

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, HOST);
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

function findOnPath(name: string): string | undefined {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

function isRunning(server: ChildProcess): boolean {
  return server.exitCode === null && server.signalCode === null;
}

async function untilHealthy(server: ChildProcess, url: string): Promise<void> {
  const signal = AbortSignal.timeout(STARTUP_TIMEOUT_MS);
  while (isRunning(server)) {
    // The connection is refused at first, and then the answer may be 503 until the model has loaded.
    const health = await fetch(url, { signal }).catch(() => undefined);
    if (health?.ok) return;
    await sleep(HEALTH_POLL_MS, undefined, { signal });
  }
  throw new Error(`It ended with ${server.signalCode ?? `exit code ${server.exitCode}`}.`);
}
