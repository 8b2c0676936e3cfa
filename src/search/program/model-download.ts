import { createWriteStream, existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isBug, messageOf, MycoError, rootCause } from '../../core/errors.ts';
import type { ReportProgress } from '../protocol.ts';

export const MODEL = 'Xenova/all-MiniLM-L6-v2';
export const MODEL_FILES = {
  config: 'tokenizer_config.json',
  tokenizer: 'tokenizer.json',
  weights: 'onnx/model_quantized.onnx',
};

const IDLE_TIMEOUT_MS = 60_000;

/** Downloads the embedding model's files that `folder` lacks. Each is renamed into place only when complete. */
export async function downloadModel(folder: string, env: NodeJS.ProcessEnv, report: ReportProgress): Promise<void> {
  const hub = (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
  for (const name of Object.values(MODEL_FILES).filter((each) => !existsSync(join(folder, each)))) {
    const file = join(folder, name);
    const partial = `${file}.${process.pid}.part`;
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      await save(new URL(`${hub}/${MODEL}/resolve/main/${name}`), partial, (done, total) => {
        if (name === MODEL_FILES.weights) report({ stage: 'download', subject: MODEL, done, total });
      });
      renameSync(partial, file);
    } catch (error) {
      if (existsSync(partial)) rmSync(partial);
      if (isBug(error)) throw error;
      const reason = messageOf(rootCause(error));
      const message = `Semantic search needs ${MODEL}, and its ${name} could not be downloaded: ${reason}.`;
      throw new MycoError('ToolExecutionFailed', message, {
        hint: 'Try again, set HF_ENDPOINT to a mirror, or set `search.model_dir` to a copy of the model. The indexed mode works without it.',
      });
    }
  }
}

async function save(url: URL, file: string, onBytes: (done: number, total: number) => void): Promise<void> {
  const { webFetch } = await import('../../core/web-fetch.ts');
  const init = { headers: { 'accept-encoding': 'identity' } };
  const { ok, status, headers, body } = await webFetch(url, init, IDLE_TIMEOUT_MS);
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
}
