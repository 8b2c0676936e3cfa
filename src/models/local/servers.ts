/* The model servers that people run themselves, and how each is asked for its window and its slots. */
import * as z from 'zod';

export const serverKindSchema = z.enum(['ollama', 'llamacpp', 'lmstudio', 'vllm']);
export type ServerKind = z.infer<typeof serverKindSchema>;

/** What a server says of a model. */
export const serverReportSchema = z.object({
  kind: serverKindSchema,
  /** The window that the model is loaded with, which is often far below the one that it was trained for. */
  window: z.number().optional(),
  /** How many requests the server works on at once, if it says. */
  slots: z.number().optional(),
});
export type ServerReport = z.infer<typeof serverReportSchema>;

/** A server's own API, beside the protocol that it serves. */
export interface ServerApi {
  /** Resolves with undefined if the server has no such path, or answers in another shape. */
  get<T>(path: string, schema: z.ZodType<T>): Promise<T | undefined>;
  /** Waits as long as a model may take to load. */
  post(path: string, body: object): Promise<unknown>;
}

interface Server {
  title: string;
  /** The command that starts it. */
  start: string;
  /** Whether it cuts down a conversation that overflows, where others refuse the request. */
  dropsOverflow: boolean;
  /** Whether it takes any number of requests at once. */
  batches: boolean;
  /** How the user gives it a larger window. */
  fix: string;
  /** Resolves with undefined if the server is of another kind. */
  ask(api: ServerApi, id: string): Promise<Omit<ServerReport, 'kind'> | undefined>;
}

const count = z.int().positive().optional().catch(undefined);

export const SERVERS: Record<ServerKind, Server> = {
  ollama: {
    title: 'Ollama',
    start: 'ollama serve',
    dropsOverflow: true,
    batches: false,
    fix: "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, or raise `num_ctx` if the model's Modelfile sets it.",
    ask: askOllama,
  },
  llamacpp: {
    title: 'llama-server',
    start: 'llama-server --model FILE',
    dropsOverflow: false,
    batches: false,
    fix: 'Start llama-server with `--ctx-size 32768` or more, for each of its `--parallel` slots.',
    ask: askLlamaServer,
  },
  lmstudio: {
    title: 'LM Studio',
    start: 'lms server start',
    dropsOverflow: true,
    batches: false,
    fix: 'Load the model again, with `lms load --context-length 32768` or more.',
    ask: askLmStudio,
  },
  vllm: {
    title: 'vLLM',
    start: 'vllm serve MODEL',
    dropsOverflow: false,
    batches: true,
    fix: 'Start vLLM with `--max-model-len 32768` or more.',
    ask: askVllm,
  },
};

/** How many requests to send to the server at once. */
export function slotsOf({ kind, slots }: ServerReport, assumed: number): number {
  return slots ?? (SERVERS[kind].batches ? Infinity : assumed);
}

const runningSchema = z.object({ models: z.array(z.object({ name: z.string(), context_length: count })) });

/** Only a loaded model has a window: https://docs.ollama.com/context-length */
async function askOllama(api: ServerApi, id: string): ReturnType<Server['ask']> {
  if (!(await api.get('/api/ps', runningSchema))) return undefined;
  // A request with no prompt loads the model, and reloads one that another program has given a window of its own.
  await api.post('/api/generate', { model: id, stream: false });
  const running = await api.get('/api/ps', runningSchema);
  return { window: running?.models.find(({ name }) => ollamaName(name) === ollamaName(id))?.context_length };
}

/** Ollama ignores case in a name, and fills in its default registry, namespace and tag. */
function ollamaName(name: string): string {
  return name
    .toLowerCase()
    .replace(/^(registry\.ollama\.ai\/)?library\//, '')
    .replace(/:latest$/, '');
}

const propsSchema = z.object({ default_generation_settings: z.object({ n_ctx: count }), total_slots: count });

/** `n_ctx` is the window of one slot. A server that routes between models needs `model`, and any other ignores it. */
async function askLlamaServer(api: ServerApi, id: string): ReturnType<Server['ask']> {
  const props = await api.get(`/props?model=${encodeURIComponent(id)}`, propsSchema);
  return props && { window: props.default_generation_settings.n_ctx, slots: props.total_slots };
}

const instanceSchema = z.object({ id: z.string(), config: z.object({ context_length: count, parallel: count }) });
const libraryV1Schema = z.object({
  models: z.array(z.object({ key: z.string(), loaded_instances: z.array(instanceSchema) })),
});
const libraryV0Schema = z.object({ data: z.array(z.object({ id: z.string(), loaded_context_length: count })) });

/** A model that is not loaded has no window until its first request: https://lmstudio.ai/docs/developer/rest */
async function askLmStudio(api: ServerApi, id: string): ReturnType<Server['ask']> {
  const { models } = (await api.get('/api/v1/models', libraryV1Schema)) ?? {};
  if (!models) {
    const older = await api.get('/api/v0/models', libraryV0Schema);
    return older && { window: older.data.find((model) => model.id === id)?.loaded_context_length };
  }
  const instance =
    models.flatMap((model) => model.loaded_instances).find((each) => each.id === id) ??
    models.find(({ key }) => key === id)?.loaded_instances[0];
  return { window: instance?.config.context_length, slots: instance?.config.parallel };
}

const servedSchema = z.object({ data: z.array(z.object({ id: z.string(), max_model_len: count })) });

/** Every server lists its models here, but only vLLM's list has `max_model_len`. A LoRA adapter has its base model's. */
async function askVllm(api: ServerApi, id: string): ReturnType<Server['ask']> {
  const sized = (await api.get('/v1/models', servedSchema))?.data.filter((model) => model.max_model_len) ?? [];
  const model = sized.find((each) => each.id === id) ?? sized[0];
  return model && { window: model.max_model_len };
}
