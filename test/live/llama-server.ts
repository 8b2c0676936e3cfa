/** Runs a real llama-server on loopback for the live tests. */
import { findOrInstall, freePort, HOST, runProgram, serve, THREADS, type LiveServer } from './local-program.ts';
import { chatTemplateFor, smallModel } from './small-model.ts';

export async function startLlamaServer(): Promise<LiveServer> {
  const program = await findOrInstall('llama-server', 'llama.cpp');
  const [version, model] = await Promise.all([versionOf(program), smallModel()]);
  const port = await freePort();
  const url = `http://${HOST}:${port}`;
  return { url, version, stop: await serve(program, serverArguments(model, port), `${url}/health`) };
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
    ['--threads', THREADS, '--poll', 0],
    // Reads prompts several times faster on a CPU.
    ['--flash-attn', 'on'],
    ['--jinja'],
    template ? ['--chat-template', template] : [],
  ]
    .flat()
    .map(String);
}

async function versionOf(program: string): Promise<string> {
  const { stdout, stderr } = await runProgram(program, ['--version']);
  return /^version: (.+)$/m.exec(stdout + stderr)?.[1] ?? 'unknown';
}
