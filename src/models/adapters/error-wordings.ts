/*
 * What providers say when they refuse a request, and what it means. Many errors have no code, so their text decides.
 * "pi-ai" is the source code of @earendil-works/pi-ai 1.11.0, and "openai" that of the openai package, 7.79.0.
 */
import type { ErrorCode } from '../../core/errors.ts';
import type { Feature } from '../model.ts';

/** What in a conversation a provider objects to. */
export type Objection = 'reasoning' | 'image' | 'policy' | 'history' | 'setting' | 'tool-call';

export interface Meaning {
  code: ErrorCode;
  /** `PROVIDER` and `MODEL` stand for their names. */
  hint?: string;
  /** The feature that the request must do without. */
  lacks?: Feature;
  objection?: Objection;
}

type Wording = Meaning & { says: RegExp[] };

/** The model wrote a call that Groq, Ollama or llama.cpp could not parse. The error quotes the call, so other wordings are ignored. */
export const UNPARSED_CALL: Wording = {
  code: 'RequestRejected',
  objection: 'tool-call',
  says: [/tool_use_failed/, /error parsing tool call/i, /failed to parse tool call/i],
};

/** Wordings of limits on money or rate. They outrank any HTTP status, and the first match wins. */
export const LIMIT_WORDINGS: Wording[] = [
  // OpenRouter's 402 for too many requests at once, which passes by itself: openrouter.ai/docs/features/limits.
  { code: 'RateLimited', says: [/in_flight_budget_exhausted/] },
  // OpenAI's 429 for a request that no wait would let through: github.com/openai/codex/issues/38366.
  { code: 'ContextWindowExceeded', says: [/request too large .{0,200}tokens per min/i] },
  {
    code: 'CreditExhausted',
    hint: 'Raise the spend limit with the provider, or wait until it resets.',
    // platform.claude.com/docs/api/errors, and docs.litellm.ai/docs/proxy/budget_exceeded_errors.
    says: [/spend_limit/i, /specified (workspace )?API usage limits/i, /budget_exceeded/i],
  },
  { code: 'CreditExhausted', says: [/insufficient_quota/i, /billing_error/i, /credit[ _]balance/i] },
];

const lacking = (lacks: Feature, ...says: RegExp[]): Wording => ({ code: 'RequestRejected', lacks, says });

/** Wordings of refusals. They outrank any status but a limit's: llama.cpp refuses an image with a 500, OpenRouter with a 404. */
export const REFUSAL_WORDINGS: Wording[] = [
  {
    code: 'ContextWindowExceeded',
    // pi-ai, utils/overflow.js, and ollama/ollama, llm/llama_server.go.
    says: [
      /context[_ ](length|window)[_ ]exceed/i, // OpenAI, LiteLLM, MiniMax, z.ai
      /exceed_context_size|request_too_large/i, // llama.cpp, Anthropic
      /(prompt|input) (is )?too long/i, // Anthropic, Bedrock, z.ai
      /maximum (context|prompt) length/i, // vLLM, DeepSeek, Mistral, xAI
      /(longer|greater) than the (model'?s )?context length/i, // Together, LM Studio
      /exceeds? (the )?(available )?context (size|window|limit|length)/i, // OpenAI, llama.cpp, Ollama
      /input token count.{0,40}exceeds the maximum/i, // Gemini
      /exceeded model token limit/i, // Kimi
      /range of input length should be/i, // Qwen
      /prompt exceeds max length|maximum allowed input length/i, // z.ai, OpenRouter
      /reduce the length of the messages/i, // Groq
      /prompt token count of \d+ exceeds the limit/i, // Copilot
    ],
  },

  // An unverified OpenAI organization gets no summaries: github.com/continuedev/continue/issues/12031.
  lacking('reasoning summaries', /reasoning\.summary|reasoning summaries/i, /thinking\.(adaptive\.)?display/),
  lacking('encrypted reasoning', /encrypted content is not supported/i),
  // Older models and gateways name the field that they do not know.
  lacking('eager_input_streaming', /eager_input_streaming/),
  lacking('prompt_cache_breakpoint', /prompt_cache_breakpoint/),
  lacking('prompt_cache_key', /prompt_cache_key/),
  lacking('stream_options', /stream_options/),
  lacking(
    'images',
    /(not|n't) support (image input|images|vision|multimodal)/i, // github.com/ollama/ollama/issues/17301
    /no endpoints found that support image/i, // OpenRouter: github.com/HKUDS/OpenHarness/issues/225
    /not a multi-?modal model/i, // vLLM: github.com/github/copilot-cli/issues/3781
    /image inputs? (is|are) not (supported|enabled)/i,
    /unknown variant .image_url|image_url is only supported by/i,
  ),

  {
    code: 'RequestRejected',
    objection: 'reasoning',
    says: [
      /invalid .?signature.? in .?thinking|invalid .?data.? in .?redacted_thinking/i, // Anthropic
      /thinking.{0,80}(cannot be modified|bound to a different conversation)/i, // Anthropic
      /invalid_encrypted_content|items are not persisted|without its required .{0,20}item/i, // OpenAI
      /thought[ _]signature/i, // Gemini
    ],
  },
  {
    code: 'RequestRejected',
    objection: 'image',
    // openai, ResponseError.
    says: [
      /invalid_(base64_)?image|unsupported_image|empty_image_file/,
      /image_(too_large|too_small|parse_error|file_too_large|content_policy_violation)/,
      /(could not process|unable to process input|failed to (load|decode|process)) image/i,
      /image (exceeds|dimensions|does not match)|too many images/i, // Anthropic
    ],
  },
  {
    code: 'ModelRefused',
    objection: 'policy',
    // openai, ResponseError. Azure's code is `content_filter`.
    says: [
      /(bio|cyber)_policy|policy_violation|invalid_prompt|"content_filter"/,
      /content (management|filtering) policy|content exists risk|input was flagged|data_inspection_failed/i,
    ],
  },

  {
    code: 'AuthenticationFailed',
    hint: 'Name the workspace: add `headers = { anthropic-workspace-id = "…" }` under [providers.PROVIDER].',
    // github.com/cloudflare/cloudflare-os/issues/402.
    says: [/anthropic-workspace-id/i],
  },
  // Gemini and xAI answer 400 to a bad key.
  { code: 'AuthenticationFailed', says: [/API_KEY_INVALID|API key not valid|incorrect API key|pass a valid API key/i] },
  {
    code: 'ModelNotFound',
    hint: 'On Azure, the id after the slash is the name of your deployment.',
    says: [/DeploymentNotFound/],
  },
  {
    code: 'ModelNotFound',
    hint: 'Name an inference profile: start the id with `global.`, or with a region such as `us.`.',
    says: [/on-demand throughput/i],
  },
  // Mistral, DeepSeek, OpenRouter and Bedrock answer 400 to an unknown model.
  {
    code: 'ModelNotFound',
    says: [/invalid_model\b|model not exist|not a valid model id|model identifier is invalid/i],
  },
];

const badSetting = (hint: string, ...says: RegExp[]): Wording => ({
  code: 'RequestRejected',
  objection: 'setting',
  hint,
  says,
});

/** Wordings that name a field of the request. They count only if the status already says that the request is invalid. */
export const FIELD_WORDINGS: Wording[] = [
  badSetting(
    'Choose another `--effort`, or set `thinking` under [models."MODEL"] in the config.',
    /\beffort\b|reasoning_effort|budget_tokens|thinking\.type|does not support thinking/i,
  ),
  badSetting(
    'Set `max_output_tokens` under [models."MODEL"] in the config to a number that the model takes.',
    /max_(output_|completion_)?tokens/i,
  ),
  badSetting('Choose a `--model` that can call tools.', /(not|no endpoints found that) support tool/i),
  badSetting(
    'The provider refuses the definition of a tool. If an MCP server offers it, turn that server off.',
    /invalid_function_parameters|input_schema|function_declarations|\btools[.[]\d/,
  ),
  badSetting('Use the base URL of the region that your project is in.', /data_residency_mismatch/),
  {
    code: 'RequestRejected',
    objection: 'history',
    says: [/\b(messages|input|contents)[.[]\d/, /tool_use|tool_calls|no tool (call|output) found|unexpected role/i],
  },
];

/** For an error inside a stream, which has no status. */
export const STATUS_IN_WORDS: [RegExp, number][] = [
  [/rate_limit|usage_limit|slow_down|too_many_requests|throttlingException/i, 429],
  [/invalid_request_error|validationException|data_residency_mismatch/i, 400],
];

/** How the SDKs of the clouds say that they found no credentials, and so sent nothing. */
export const NO_CLOUD_CREDENTIALS = /^Failed to (resolve AWS|acquire Google OAuth) credentials/;

/** A wait that is stated in the body, such as "try again in 1m34.5s": github.com/openai/codex/issues/10062. */
export const TRY_AGAIN_IN = /(?:try again|retry) (?:in|after) ((?:[\d.]+ ?(?:h|ms|m|s)[a-z]* ?){1,4})/i;
export const RESETS_IN = /"resets_in_seconds":(\d+)/;
/** OpenRouter's 402 for an output limit that the balance does not cover: github.com/anomalyco/opencode/issues/12219. */
export const CAN_AFFORD = /can only afford (\d[\d,]*)/;
