import type { Provider } from '../config/providers.ts';
import type { Address } from '../core/address.ts';
import type { Effort, Message, Reply, ToolSpec } from '../core/messages.ts';
import type { TokenCounts } from '../core/usage.ts';
import type { Pricing } from './pricing.ts';

/** How a model is told how hard to think: by one of its named levels, by a number of tokens, or not at all. */
export type Thinking = { by: 'effort'; levels: readonly Effort[] } | { by: 'budget' } | { by: 'none' };

/** All that is needed to call a model. It is plain data, so it can be sent to a shard; it is never recorded. */
export interface Model {
  /** `provider/id`. */
  name: string;
  id: string;
  /** Null for `script`, whose id is the path of a file of replies. */
  provider: Provider | null;
  contextWindow: number | undefined;
  /** Unknown for most local models, whose servers then apply their own limit. */
  maxOutputTokens: number | undefined;
  thinking: Thinking;
  pricing: Pricing | undefined;
}

export interface ModelRequest {
  agent: Address;
  /** For a gateway to attribute the cost by. The default is `turn`. */
  purpose?: 'turn' | 'plan' | 'compact';
  system: string;
  tools: ToolSpec[];
  messages: readonly Message[];
  /** One that the model has; see `effortFor`. */
  effort: Effort;
  /** Requests with the same key share a prefix, so the provider routes them to the same cache. */
  cacheKey: string;
}

export interface Completion extends Omit<Reply, 'model'> {
  /** Undefined when the service did not say. */
  tokens: TokenCounts | undefined;
}

export interface Exchange {
  model: Model;
  provider: Provider;
  request: ModelRequest;
  signal: AbortSignal;
  /** To be called for each event that shows progress. Keep-alive pings do not. */
  onProgress: () => void;
  /** To be called with each piece of text or reasoning, for whoever watches. */
  onWords: (kind: 'text' | 'reasoning', words: string) => void;
}

/** Makes one request in one protocol. It resolves only if the stream reached its proper end. */
export type Adapter = (exchange: Exchange) => Promise<Completion>;
