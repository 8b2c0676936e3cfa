/** Runs a real Ollama on loopback for the live tests, with a store of models of its own. */
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findOrInstall, freePort, HOST, runProgram, serve, THREADS, type LiveServer } from './local-program.ts';
import { ollamaTemplateFor, smallModel } from './small-model.ts';

/** The same weights under two names. `stock` has the window that Ollama gives by default on a small machine. */
const WINDOWS = { small: 8192, stock: 4096 };

export async function startOllama(): Promise<LiveServer> {
  const [program, model] = await Promise.all([findOrInstall('ollama', 'ollama=*=cpu*'), smallModel()]);
  const home = await mkdtemp(join(tmpdir(), 'myco-ollama-'));
  const url = `http://${HOST}:${await freePort()}`;
  const env = { PATH: process.env.PATH, HOME: home, OLLAMA_HOST: url, OLLAMA_NO_CLOUD: '1' };
  const stopServing = await serve(program, ['serve'], `${url}/api/version`, env);
  const stop = () => stopServing().finally(() => rm(home, { recursive: true, force: true }));

  try {
    for (const [name, window] of Object.entries(WINDOWS)) {
      await writeFile(join(home, 'Modelfile'), modelfile(model, window));
      await runProgram(program, ['create', name], { env, cwd: home });
    }
    const { version } = (await (await fetch(`${url}/api/version`)).json()) as { version: string };
    return { url, version, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function modelfile(model: string, window: number): string {
  const template = ollamaTemplateFor(model);
  // `top_k` makes the replies repeatable. Chat Completions would override a `temperature` here with its own default.
  const parameters = { num_ctx: window, num_thread: THREADS, num_predict: 128, top_k: 1 };
  return [
    `FROM ${model}`,
    ...(template ? [`TEMPLATE """${template}"""`] : []),
    ...Object.entries(parameters).map(([name, value]) => `PARAMETER ${name} ${value}`),
  ].join('\n');
}
