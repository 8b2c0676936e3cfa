import type { AgentProfile } from '../config/agent-profiles.ts';
import type { Provider } from '../config/providers.ts';
import type { Address } from '../core/address.ts';
import type { Effort, Message, Reply, ToolSpec } from '../core/messages.ts';
import type { TokenCounts } from '../core/usage.ts';
import type { LocalModel } from './local/local-model.ts';
import type { Pricing } from './pricing.ts';

/** How a model's reasoning is controlled: by a named effort level, by a token budget, or not at all. */
export type Thinking = { by: 'effort'; levels: readonly Effort[] } | { by: 'budget' } | { by: 'none' };

/** What a request can do without, if the model or its provider lacks it. */
export type Feature =
  | 'images'
  | 'reasoning summaries'
  | 'encrypted reasoning'
  | 'eager_input_streaming'
  | 'prompt_cache_breakpoint'
  | 'prompt_cache_key'
  | 'stream_options';

/** Everything needed to call a model. Plain data, so it can be sent to a shard. Never recorded: it holds the key. */
export interface Model {
  /** The full name, `provider/id`. */
  name: string;
  id: string;
  /** Null for an external agent, and for a `script/FILE` model, whose id is the path of a file of prepared replies. */
  provider: Provider | null;
  /** Set for `agent/NAME`: an external agent, which calls a model itself. That is `model`, or else the agent's own default. */
  externalAgent?: { profile: AgentProfile; model: string | undefined };
  contextWindow: number | undefined;
  /** Undefined for most local models, whose servers then apply their own limit. */
  maxOutputTokens: number | undefined;
  thinking: Thinking;
  pricing: Pricing | undefined;
  /** Set if it runs on a server of the user's own, which is asked for `contextWindow` before each request. */
  local?: LocalModel;
  lacks?: readonly Feature[];
}

export interface ModelRequest {
  agent: Address;
  /** Sent as the X-Myco-Purpose header, so that a gateway can attribute costs. The default is `turn`. */
  purpose?: 'turn' | 'plan' | 'review' | 'compact' | 'probe';
  system: string;
  tools: ToolSpec[];
  messages: readonly Message[];
  /** An effort level that the model supports; see `effortFor`. */
  effort: Effort;
  /** Requests with the same key share a prefix, so the provider routes them to the same cache. */
  cacheKey: string;
}

export interface Completion extends Omit<Reply, 'model'> {
  /** Undefined if the provider reported no token counts. */
  tokens: TokenCounts | undefined;
}

export interface AdapterCall {
  model: Model;
  provider: Provider;
  request: ModelRequest;
  signal: AbortSignal;
  /** The adapter calls this for each event that shows progress, but not for pings. */
  onProgress: () => void;
  /** The adapter calls this whenever any bytes arrive, even a ping. */
  onBytes: () => void;
  /** The adapter calls this with the response's `Content-Type`, which may explain a failure. */
  onContentType: (type: string) => void;
  /** The adapter calls this with each streamed piece of text or reasoning, for live display. */
  onWords: (kind: 'text' | 'reasoning', text: string) => void;
}

/** Makes one request in one protocol. Resolves only if the stream reaches the protocol's end event. */
export type Adapter = (call: AdapterCall) => Promise<Completion>;
