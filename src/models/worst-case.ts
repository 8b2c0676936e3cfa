import { MycoError } from '../core/errors.ts';
import type { Message } from '../core/messages.ts';
import type { Model, ModelRequest } from './model.ts';
import type { Pricing } from './pricing.ts';

/* The most that a request can cost. Every figure here errs on the dear side. */

/** What a service adds around a request, such as its own instructions for using tools. */
const OVERHEAD_TOKENS = 1000;
const TOKENS_AN_IMAGE = 10_000;

const toolBytes = new WeakMap<object, number>();

/** The first `messages` of a transcript, with the system prompt and the tools, as the provider counted them. */
export interface Counted {
  messages: number;
  tokens: number;
}

/** No tokenizer makes more than one token of a byte. */
export function mostInputTokens({ system, tools, messages }: ModelRequest, counted: Counted | undefined): number {
  const known = counted?.tokens ?? Buffer.byteLength(system) + bytesOf(tools);
  return messages
    .slice(counted?.messages)
    .reduce((sum, message) => sum + mostTokensOf(message), known + OVERHEAD_TOKENS);
}

/** A thousand siblings have the same list. */
function bytesOf(tools: ModelRequest['tools']): number {
  const bytes = toolBytes.get(tools) ?? Buffer.byteLength(JSON.stringify(tools));
  toolBytes.set(tools, bytes);
  return bytes;
}

function mostTokensOf(message: Message): number {
  const parts = message.role === 'assistant' ? message.parts : message.content;
  const sizes = parts.map((part) =>
    part.type === 'image' ? TOKENS_AN_IMAGE : Buffer.byteLength(JSON.stringify(part)),
  );
  return sizes.reduce((sum, size) => sum + size, 0);
}

/** In USD: all of an input of up to that many tokens, however it is cached, and each token of the output. */
export function dearestPrices(pricing: Pricing, inputTokens: number): { input: number; outputToken: number } {
  const tiers = pricing.long && inputTokens > pricing.long.above ? [pricing, pricing.long] : [pricing];
  const input = Math.max(...tiers.flatMap((rates) => [rates.input, rates.cacheRead, rates.cacheWrite]));
  return { input: (input * inputTokens) / 1e6, outputToken: Math.max(...tiers.map(({ output }) => output)) / 1e6 };
}

/** The prices of a model that is to run under a budget. */
export function pricingFor({ name, pricing }: Model): Pricing {
  if (pricing) return pricing;
  throw new MycoError('ConfigInvalid', `A budget cannot be kept on ${name}, because its price is not known.`, {
    hint: `Add \`price = { input = …, output = … }\`, in USD a million tokens, under [models."${name}"] in the config.`,
  });
}
