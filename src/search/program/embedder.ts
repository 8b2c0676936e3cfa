import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import type * as Runtime from 'onnxruntime-web';
import * as z from 'zod';
import manifest from '../../../package.json' with { type: 'json' };
import { isNotBug, messageOf, MycoError, orElse } from '../../core/errors.ts';
import { digestOf } from '../content-hash.ts';
import type { ReportProgress, SearchSetup } from '../protocol.ts';
import { downloadModel, MODEL, MODEL_FILES } from './model-download.ts';
import { DIMENSIONS, VectorCache } from './vector-cache.ts';

const RUNTIME = 'onnxruntime-web';
/** The longest input that the embedding model is made for. */
const MAX_TOKENS = 256;
/** Threads for embedding: at most half of the cores, to leave the rest for the agents' commands. */
const THREADS = Math.max(1, Math.min(4, availableParallelism() >> 1));

/** The tokenizer package's type declarations do not resolve under Node's rules for ES modules, hence the cast. */
const WordPieces = Tokenizer as new (tokenizer: object, config: object) => { encode(text: string): { ids: number[] } };

/** Turns text into vectors for semantic search, by running all-MiniLM-L6-v2 in WebAssembly. */
export class Embedder {
  private constructor(
    private readonly runtime: typeof Runtime,
    private readonly session: Runtime.InferenceSession,
    private readonly tokenizer: InstanceType<typeof WordPieces>,
    readonly cache: VectorCache,
  ) {}

  static async load({ home, modelDir }: SearchSetup, report: ReportProgress): Promise<Embedder> {
    const runtime = await loadRuntime();
    const folder = modelDir ?? join(home, 'search', 'models', MODEL);
    if (!modelDir) await downloadModel(folder, process.env, report);
    try {
      const read = (name: string): Buffer => readFileSync(join(folder, name));
      const json = (name: string): object => z.looseObject({}).parse(JSON.parse(read(name).toString()));
      const tokenizer = new WordPieces(json(MODEL_FILES.tokenizer), json(MODEL_FILES.config));
      const weights = read(MODEL_FILES.weights);
      const cache = new VectorCache(join(home, 'search', 'vectors', digestOf(weights)));
      return new Embedder(runtime, await runtime.InferenceSession.create(weights), tokenizer, cache);
    } catch (cause) {
      const hint = modelDir
        ? `\`search.model_dir\` must hold ${Object.values(MODEL_FILES).join(', ')} of ${MODEL}. Without it, they are downloaded.`
        : 'Delete that folder, and it is downloaded again.';
      throw new MycoError('ConfigInvalid', `The model in ${folder} cannot be loaded: ${messageOf(cause)}.`, { hint });
    }
  }

  /** Embeds text unless its vector is in the cache, where another process may just have put it. */
  async embedCached(text: string): Promise<Float32Array> {
    const cached = this.cache.get(text);
    if (cached) return cached;
    const vector = await this.embed(text);
    this.cache.set(text, vector);
    return vector;
  }

  /** The text's vector: the mean of the model's output for each token, scaled to length 1. */
  async embed(text: string): Promise<Float32Array> {
    // Split names such as `retryDelay` into words. The model ignores case, so it would read `retrydelay`.
    const { ids } = this.tokenizer.encode(text.replace(/(?<=[a-z])(?=[A-Z])|_/g, ' '));
    // Cut long input, but keep the last token, which is the end marker.
    if (ids.length > MAX_TOKENS) ids.splice(MAX_TOKENS - 1, ids.length - MAX_TOKENS);
    const row = (values: number[]): Runtime.Tensor =>
      new this.runtime.Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);
    const { last_hidden_state: output } = await this.session.run({
      input_ids: row(ids),
      attention_mask: row(ids.map(() => 1)),
      token_type_ids: row(ids.map(() => 0)),
    });
    const states = output?.data;
    if (!(states instanceof Float32Array) || states.length !== ids.length * DIMENSIONS)
      throw new MycoError('ConfigInvalid', `The model is not ${MODEL}.`, { hint: 'Check `search.model_dir`.' });
    const sum = new Float32Array(DIMENSIONS);
    states.forEach((value, index) => (sum[index % DIMENSIONS] = (sum[index % DIMENSIONS] ?? 0) + value));
    const length = Math.hypot(...sum);
    return sum.map((value) => value / length);
  }
}

/** Loads the optional ONNX runtime. A global install works, since Node searches the `node_modules` that holds myco. */
async function loadRuntime(): Promise<typeof Runtime> {
  if (!orElse('', () => createRequire(import.meta.url).resolve(RUNTIME), isNotBug)) {
    const command = `npm install --global --ignore-scripts ${RUNTIME}@${manifest.peerDependencies[RUNTIME]}`;
    throw new MycoError('ConfigInvalid', `Semantic search needs ${RUNTIME}, which is not installed.`, {
      hint: `Add it with \`${command}\`, leaving out --global if myco is installed in a project. The indexed mode works without it.`,
    });
  }
  const runtime = await import('onnxruntime-web');
  runtime.env.wasm.numThreads = THREADS;
  return runtime;
}
