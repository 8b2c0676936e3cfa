import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf, MycoError, rootCause } from '../../core/errors.ts';
import { isLoopback } from '../../core/loopback.ts';
import type { Report } from '../protocol.ts';

export const MODEL = 'Xenova/all-MiniLM-L6-v2';
export const MODEL_FILES = {
  config: 'tokenizer_config.json',
  tokenizer: 'tokenizer.json',
  weights: 'onnx/model_quantized.onnx',
};

const SILENCE = { headersTimeout: 60_000, bodyTimeout: 60_000 };

/** Fetches the files that the folder lacks. Each appears whole or not at all. */
export async function downloadModel(folder: string, env: NodeJS.ProcessEnv, report: Report): Promise<void> {
  const hub = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  for (const name of Object.values(MODEL_FILES).filter((each) => !existsSync(join(folder, each)))) {
    const file = join(folder, name);
    const draft = `${file}.${process.pid}.part`;
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      await save(new URL(`${hub}/${MODEL}/resolve/main/${name}`), draft, (done, total) => {
        if (name === MODEL_FILES.weights) report({ stage: 'download', subject: MODEL, done, total });
      });
      renameSync(draft, file);
    } catch (error) {
      if (existsSync(draft)) rmSync(draft);
      const reason = messageOf(rootCause(error));
      throw new MycoError(
        'ToolExecutionFailed',
        `Semantic search needs ${MODEL}, and its ${name} could not be downloaded: ${reason}.`,
        {
          hint: 'Try again, set HF_ENDPOINT to a mirror, or set `search.model_dir` to a copy of the model. The indexed mode works without it.',
        },
      );
    }
  }
}

async function save(url: URL, file: string, onBytes: (done: number, total: number) => void): Promise<void> {
  // Node's own fetch ignores proxies.
  const { Agent, EnvHttpProxyAgent, fetch } = (await import('undici')).default;
  const dispatcher = isLoopback(url.href) ? new Agent(SILENCE) : new EnvHttpProxyAgent(SILENCE);
  try {
    const { ok, status, headers, body } = await fetch(url, { dispatcher, headers: { 'accept-encoding': 'identity' } });
    if (!ok || !body) throw new Error(`${url.host} answered ${status}`);
    const total = Number(headers.get('content-length'));
    async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
      let done = 0;
      for await (const chunk of chunks) {
        done += chunk.length;
        if (done <= total) onBytes(done, total);
        yield chunk;
      }
    }
    await pipeline(counted(body), createWriteStream(file));
  } finally {
    await dispatcher.destroy();
  }
}
