/** Converts a SmolLM2 checkpoint (bfloat16 safetensors, tied embeddings) to an 8-bit GGUF file. */
import { z } from 'zod';

/** The contents of a checkpoint's `config.json`, `tokenizer.json` and `model.safetensors`. */
export interface Checkpoint {
  config: Buffer;
  tokenizer: Buffer;
  safetensors: Buffer;
}

interface Tensor {
  name: string;
  shape: number[];
  type: number;
  data: Buffer;
}

const Config = z.object({
  model_type: z.literal('llama'),
  tie_word_embeddings: z.literal(true),
  max_position_embeddings: z.int(),
  hidden_size: z.int(),
  intermediate_size: z.int(),
  num_hidden_layers: z.int(),
  num_attention_heads: z.int(),
  num_key_value_heads: z.int(),
  rms_norm_eps: z.number(),
  rope_theta: z.number(),
  bos_token_id: z.int(),
  eos_token_id: z.int(),
});
type Config = z.infer<typeof Config>;

const Tokenizer = z.object({
  added_tokens: z.array(z.object({ id: z.int() })),
  model: z.object({ vocab: z.record(z.string(), z.int()), merges: z.array(z.string()) }),
});
type Tokenizer = z.infer<typeof Tokenizer>;

const SafetensorsEntry = z.object({
  dtype: z.literal('BF16'),
  shape: z.array(z.int()),
  data_offsets: z.tuple([z.int(), z.int()]),
});

const GGUF_VERSION = 3;
const ALIGNMENT = 32;
const BF16_BYTES = 2;
const Q8_BLOCK = { weights: 32, scaleBytes: 2, bytes: 34 };
const VALUE_TYPE = { uint32: 4, int32: 5, float32: 6, string: 8, array: 9 };
const TENSOR_TYPE = { f32: 0, q8: 8, bf16: 30 };
const TOKEN_TYPE = { normal: 1, control: 3 };

const GGUF_MODULE_NAMES: Record<string, string> = {
  embed_tokens: 'token_embd',
  norm: 'output_norm',
  input_layernorm: 'attn_norm',
  q_proj: 'attn_q',
  k_proj: 'attn_k',
  v_proj: 'attn_v',
  o_proj: 'attn_output',
  post_attention_layernorm: 'ffn_norm',
  gate_proj: 'ffn_gate',
  up_proj: 'ffn_up',
  down_proj: 'ffn_down',
};

/** Returns the GGUF file as consecutive chunks. */
export function convertToGguf(checkpoint: Checkpoint): Buffer[] {
  const config = Config.parse(JSON.parse(checkpoint.config.toString()));
  const tokenizer = Tokenizer.parse(JSON.parse(checkpoint.tokenizer.toString()));
  const tensors = readSafetensors(checkpoint.safetensors).map((tensor) => toLlamaCppTensor(tensor, config));
  return encodeFile(metadata(config, tokenizer), tensors);
}

function readSafetensors(file: Buffer): Tensor[] {
  const dataStart = 8 + Number(file.readBigUInt64LE(0));
  const header = z.record(z.string(), z.unknown()).parse(JSON.parse(file.toString('utf8', 8, dataStart)));
  return Object.entries(header)
    .filter(([name]) => name !== '__metadata__')
    .map(([name, entry]) => {
      const { shape, data_offsets } = SafetensorsEntry.parse(entry);
      return { name, shape, type: TENSOR_TYPE.bf16, data: file.subarray(dataStart).subarray(...data_offsets) };
    });
}

function toLlamaCppTensor({ name: checkpointName, shape, data }: Tensor, config: Config): Tensor {
  const name = ggufName(checkpointName);
  const weights = widenToFloat32(/attn_[qk]\./.test(name) ? interleaveRotaryRows(data, config) : data);
  // llama.cpp takes norm vectors only in float32. With 8-bit matrices a CPU generates several times faster.
  return shape.length === 1
    ? { name, shape, type: TENSOR_TYPE.f32, data: Buffer.from(weights.buffer) }
    : { name, shape, type: TENSOR_TYPE.q8, data: quantizeToQ8(weights) };
}

function ggufName(name: string): string {
  const [, layer, module = ''] = /^model\.(?:layers\.(\d+)\.)?(?:\w+\.)?(\w+)\.weight$/.exec(name) ?? [];
  const renamed = GGUF_MODULE_NAMES[module];
  if (renamed === undefined) throw new Error(`The checkpoint has an unknown tensor: ${name}`);
  return layer === undefined ? `${renamed}.weight` : `blk.${layer}.${renamed}.weight`;
}

/** A bfloat16 is the upper half of a float32. */
function widenToFloat32(bf16: Buffer): Float32Array {
  const bits = new Uint32Array(bf16.length / BF16_BYTES);
  for (let index = 0; index < bits.length; index++) bits[index] = bf16.readUInt16LE(index * BF16_BYTES) << 16;
  return new Float32Array(bits.buffer);
}

/** Q8_0 stores each block of weights as a float16 scale followed by one signed byte a weight. */
function quantizeToQ8(weights: Float32Array): Buffer {
  const blocks = Buffer.alloc((weights.length / Q8_BLOCK.weights) * Q8_BLOCK.bytes);
  for (let first = 0, at = 0; first < weights.length; first += Q8_BLOCK.weights, at += Q8_BLOCK.bytes) {
    const block = weights.subarray(first, first + Q8_BLOCK.weights);
    const scale = block.reduce((largest, weight) => Math.max(largest, Math.abs(weight)), 0) / 127;
    if (scale === 0) continue;
    blocks.writeUInt16LE(float16Bits(scale), at);
    block.forEach((weight, index) => (blocks[at + Q8_BLOCK.scaleBytes + index] = Math.round(weight / scale)));
  }
  return blocks;
}

/** For small positive values only. The significand's leading 1 carries into the exponent, so subnormals work too. */
function float16Bits(value: number): number {
  const exponent = Math.max(Math.floor(Math.log2(value)), -14);
  return ((exponent + 14) << 10) + Math.round(value / 2 ** (exponent - 10));
}

/** The checkpoint rotates row i of a head together with the row half a head further on; llama.cpp rotates neighbours. */
function interleaveRotaryRows(matrix: Buffer, config: Config): Buffer {
  const rowBytes = config.hidden_size * BF16_BYTES;
  const halfHeadBytes = (config.hidden_size / config.num_attention_heads / 2) * rowBytes;
  const rowAt = (offset: number) => matrix.subarray(offset, offset + rowBytes);
  const rows: Buffer[] = [];
  for (let head = 0; head < matrix.length; head += 2 * halfHeadBytes) {
    for (let row = head; row < head + halfHeadBytes; row += rowBytes) rows.push(rowAt(row), rowAt(row + halfHeadBytes));
  }
  return Buffer.concat(rows);
}

function metadata(config: Config, tokenizer: Tokenizer): Buffer[] {
  const vocabulary = Object.entries(tokenizer.model.vocab).sort(([, a], [, b]) => a - b);
  const controlIds = new Set(tokenizer.added_tokens.map(({ id }) => id));
  const tokens = vocabulary.map(([token]) => string(token));
  const tokenTypes = vocabulary.map(([, id]) => uint32(controlIds.has(id) ? TOKEN_TYPE.control : TOKEN_TYPE.normal));
  return [
    field('general.architecture', 'string', string('llama')),
    field('llama.context_length', 'uint32', uint32(config.max_position_embeddings)),
    field('llama.embedding_length', 'uint32', uint32(config.hidden_size)),
    field('llama.feed_forward_length', 'uint32', uint32(config.intermediate_size)),
    field('llama.block_count', 'uint32', uint32(config.num_hidden_layers)),
    field('llama.attention.head_count', 'uint32', uint32(config.num_attention_heads)),
    field('llama.attention.head_count_kv', 'uint32', uint32(config.num_key_value_heads)),
    field('llama.attention.layer_norm_rms_epsilon', 'float32', float32(config.rms_norm_eps)),
    field('llama.rope.freq_base', 'float32', float32(config.rope_theta)),
    field('tokenizer.ggml.model', 'string', string('gpt2')),
    field('tokenizer.ggml.pre', 'string', string('smollm')),
    field('tokenizer.ggml.tokens', 'array', array('string', tokens)),
    field('tokenizer.ggml.token_type', 'array', array('int32', tokenTypes)),
    field('tokenizer.ggml.merges', 'array', array('string', tokenizer.model.merges.map(string))),
    field('tokenizer.ggml.bos_token_id', 'uint32', uint32(config.bos_token_id)),
    field('tokenizer.ggml.eos_token_id', 'uint32', uint32(config.eos_token_id)),
  ];
}

function encodeFile(fields: Buffer[], tensors: Tensor[]): Buffer[] {
  const header = [Buffer.from('GGUF'), uint32(GGUF_VERSION), uint64(tensors.length), uint64(fields.length), ...fields];
  let offset = 0;
  for (const { name, shape, type, data } of tensors) {
    // GGUF lists dimensions innermost first.
    header.push(string(name), uint32(shape.length), ...shape.toReversed().map(uint64), uint32(type), uint64(offset));
    offset += data.length + padding(data).length;
  }
  return [Buffer.concat(header), ...tensors.map(({ data }) => data)].flatMap((chunk) => [chunk, padding(chunk)]);
}

function padding(chunk: Buffer): Buffer {
  return Buffer.alloc((ALIGNMENT - (chunk.length % ALIGNMENT)) % ALIGNMENT);
}

function field(key: string, type: keyof typeof VALUE_TYPE, value: Buffer): Buffer {
  return Buffer.concat([string(key), uint32(VALUE_TYPE[type]), value]);
}

function array(type: keyof typeof VALUE_TYPE, items: Buffer[]): Buffer {
  return Buffer.concat([uint32(VALUE_TYPE[type]), uint64(items.length), ...items]);
}

function string(value: string): Buffer {
  return Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function uint64(value: number): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt(value));
  return bytes;
}

function float32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeFloatLE(value);
  return bytes;
}
