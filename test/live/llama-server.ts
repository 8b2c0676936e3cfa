/** Runs a real llama-server on loopback for the live tests. */
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { cacheFolder, chatTemplateFor, smallModel } from './small-model.ts';

export interface LlamaServer {
  /** The origin, without `/v1`. */
  url: string;
  version: string;
  stop(): Promise<void>;
}

const HOST = '127.0.0.1';
const STARTUP_TIMEOUT_MS = 120_000;
const HEALTH_POLL_MS = 100;
const LOG_TAIL_CHARS = 4000;

const run = promisify(execFile);

export async function startLlamaServer(): Promise<LlamaServer> {
  const program = await findOrInstallProgram();
  const [version, model] = await Promise.all([versionOf(program), smallModel()]);
  const port = await freePort();
  const url = `http://${HOST}:${port}`;

  const server = spawn(program, serverArguments(model, port), { stdio: ['ignore', 'ignore', 'pipe'] });
  await once(server, 'spawn');
  const closed = once(server, 'close');
  let logTail = '';
  server.stderr.setEncoding('utf8').on('data', (text: string) => (logTail = (logTail + text).slice(-LOG_TAIL_CHARS)));

  // The server has nothing to save, and on SIGTERM it would wait for open connections.
  const kill = () => server.kill('SIGKILL');
  process.once('exit', kill);
  const stop = async () => {
    process.off('exit', kill);
    kill();
    await closed;
  };

  try {
    await untilHealthy(server, url);
  } catch (cause) {
    await stop();
    throw new Error(`llama-server did not start. Its log ends:\n${logTail}`, { cause });
  }
  return { url, version, stop };
}

function serverArguments(model: string, port: number): string[] {
  const template = chatTemplateFor(model);
  return [
    ['--model', model],
    ['--host', HOST, '--port', port],
    ['--parallel', 1, '--ctx-size', 8192],
    ['--seed', 1, '--temp', 0],
    // Only a default: a request's own limit replaces it, and then the end of the context is the last resort.
    ['--n-predict', 256, '--no-context-shift'],
    // Threads that spin while they wait would starve the program under test.
    ['--threads', 2, '--poll', 0],
    // Reads prompts several times faster on a CPU.
    ['--flash-attn', 'on'],
    ['--jinja'],
    template ? ['--chat-template', template] : [],
  ]
    .flat()
    .map(String);
}

async function findOrInstallProgram(): Promise<string> {
  const prefix = join(cacheFolder(), 'llama.cpp');
  const cached = join(prefix, 'bin', 'llama-server');
  const found = findOnPath('llama-server') ?? (existsSync(cached) ? cached : undefined);
  if (found) return found;

  const micromamba = findOnPath('micromamba');
  if (!micromamba) {
    throw new Error(
      'The live tests need llama-server. Put it on PATH (it comes with llama.cpp), or install micromamba.',
    );
  }
  await run(micromamba, ['create', '--yes', '--quiet', '--prefix', prefix, '--channel', 'conda-forge', 'llama.cpp']);
  return cached;
}

function findOnPath(name: string): string | undefined {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

async function versionOf(program: string): Promise<string> {
  const { stdout, stderr } = await run(program, ['--version']);
  return /^version: (.+)$/m.exec(stdout + stderr)?.[1] ?? 'unknown';
}

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, HOST);
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

async function untilHealthy(server: ChildProcess, url: string): Promise<void> {
  const signal = AbortSignal.timeout(STARTUP_TIMEOUT_MS);
  while (server.exitCode === null && server.signalCode === null) {
    // The connection is refused at first, and then the answer is 503 until the model has loaded.
    const health = await fetch(`${url}/health`, { signal }).catch(() => undefined);
    if (health?.ok) return;
    await sleep(HEALTH_POLL_MS, undefined, { signal });
  }
  throw new Error(`It ended with ${server.signalCode ?? `exit code ${server.exitCode}`}.`);
}
