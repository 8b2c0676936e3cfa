/* Upper bounds on what a request can cost, so that a budget can be checked before the request is sent. */
import { MycoError } from '../core/errors.ts';
import type { Content, Message, ReplyPart } from '../core/messages.ts';
import { uncountedBudget } from './external-agent.ts';
import type { Model, ModelRequest } from './model.ts';
import type { Pricing } from './pricing.ts';

/** Tokens that a provider adds to a request, such as its own instructions for using tools. */
export const OVERHEAD_TOKENS = 1000;
const TOKENS_PER_IMAGE = 10_000;

type Part = Content[number] | ReplyPart;

const toolBytes = new WeakMap<object, number>();

/** The provider's count of `tokens` for the system prompt, the tools and the first `messages` of a transcript. */
export interface CountedPrefix {
  messages: number;
  tokens: number;
}

/** An upper bound on a request's input tokens. Uncounted text is taken at one token per byte, the worst case. */
export function maxInputTokens({ system, tools, messages }: ModelRequest, counted: CountedPrefix | undefined): number {
  const known = counted?.tokens ?? Buffer.byteLength(system) + bytesOf(tools);
  const sizes = uncountedParts(messages, counted).map((part) =>
    part.type === 'image' ? TOKENS_PER_IMAGE : Buffer.byteLength(JSON.stringify(part)),
  );
  return sizes.reduce((sum, size) => sum + size, known + OVERHEAD_TOKENS);
}

/** The size of the tool list as JSON. Cached, since many sibling agents share one list. */
function bytesOf(tools: ModelRequest['tools']): number {
  const bytes = toolBytes.get(tools) ?? Buffer.byteLength(JSON.stringify(tools));
  toolBytes.set(tools, bytes);
  return bytes;
}

export function uncountedParts(messages: readonly Message[], counted: CountedPrefix | undefined): Part[] {
  const rest = messages.slice(counted?.messages);
  return rest.flatMap<Part>((message) => (message.role === 'assistant' ? message.parts : message.content));
}

/** The highest possible prices in USD: for the whole input, however it is cached, and for one token of output. */
export function worstCasePrices(pricing: Pricing, inputTokens: number): { input: number; outputToken: number } {
  const tiers = pricing.long && inputTokens > pricing.long.above ? [pricing, pricing.long] : [pricing];
  const input = Math.max(...tiers.flatMap((rates) => [rates.input, rates.cacheRead, rates.cacheWrite]));
  return { input: (input * inputTokens) / 1e6, outputToken: Math.max(...tiers.map(({ output }) => output)) / 1e6 };
}

/** Throws if a budget cannot be kept on the model. */
export function requireCountableCost(model: Model): void {
  const { profile } = model.externalAgent ?? {};
  if (!profile) requirePricing(model);
  else if (profile.reportsCost === false) throw uncountedBudget(profile.title);
}

/** A model's prices. Throws if they are unknown, since a budget cannot then be enforced. */
export function requirePricing({ name, pricing }: Model): Pricing {
  if (pricing) return pricing;
  throw new MycoError('ConfigInvalid', `A budget cannot be kept on ${name}, because its price is not known.`, {
    hint: `Add \`price = { input = …, output = … }\`, in USD a million tokens, under [models."${name}"] in the config.`,
  });
}
