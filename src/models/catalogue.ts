/* The built-in list of known models, with their limits, thinking levels and prices. */
import type { Effort } from '../core/messages.ts';
import type { Model, Thinking } from './model.ts';
import type { Pricing } from './pricing.ts';

export type ModelTraits = Partial<Pick<Model, 'contextWindow' | 'maxOutputTokens' | 'thinking' | 'pricing'>>;

/** Each provider's default model. When no model is chosen, the first provider here whose key is set is used. */
export const DEFAULT_MODELS = {
  anthropic: 'claude-sonnet-5-6',
  openai: 'gpt-6.2-sol',
  xai: 'grok-4.7',
  openrouter: 'openai/gpt-6.2-sol',
};

const levels = (...efforts: Effort[]): Thinking => ({ by: 'effort', levels: efforts });
const LOW_TO_HIGH = levels('low', 'medium', 'high');
const LOW_TO_MAX = levels('low', 'medium', 'high', 'xhigh', 'max');
const NONE_TO_MAX = levels('none', 'low', 'medium', 'high', 'xhigh', 'max');

/** Prices in USD per million tokens. */
type Prices = [input: number, cacheRead: number, output: number];

function priced([input, cacheRead, output]: Prices, writeFactor: number): Pricing {
  return { input, cacheRead, output, cacheWrite: input * writeFactor };
}

/** Adds the higher rates that apply to a prompt of more than `above` tokens. */
function withLongRates(above: number, inputFactor: number, outputFactor: number, base: Pricing): Pricing {
  const input = base.input * inputFactor;
  const cacheRead = base.cacheRead * inputFactor;
  const cacheWrite = base.cacheWrite * inputFactor;
  return { ...base, long: { above, input, cacheRead, cacheWrite, output: base.output * outputFactor } };
}

function claude(prices: Prices, thinking: Thinking): ModelTraits & { pricing: Pricing } {
  return { contextWindow: 1_000_000, maxOutputTokens: 128_000, thinking, pricing: priced(prices, 1.25) };
}

function gpt(prices: Prices, thinking: Thinking): ModelTraits {
  return { thinking, pricing: withLongRates(272_000, 2, 1.5, priced(prices, 1.25)) };
}

function grok(prices: Prices, contextWindow: number, thinking: Thinking): ModelTraits {
  return { contextWindow, thinking, pricing: withLongRates(200_000, 2, 2, priced(prices, 1)) };
}

const HAIKU = claude([0.1, 0.01, 0.5], NONE_TO_MAX);
const CATALOGUE = new Map<string, ModelTraits>([
  ['claude-opus-5-6', claude([4, 0.2, 20], LOW_TO_MAX)],
  ['claude-sonnet-5-6', claude([2, 0.1, 10], LOW_TO_MAX)],
  ['claude-fable-5-2', claude([8, 0.2, 40], LOW_TO_MAX)],
  ['claude-opus-5-5', claude([4, 0.2, 20], LOW_TO_MAX)],
  ['claude-sonnet-5-5', claude([2, 0.1, 10], LOW_TO_MAX)],
  ['claude-haiku-5-5', { ...HAIKU, pricing: withLongRates(100_000, 5, 5, HAIKU.pricing) }],
  ['claude-opus-5', claude([5, 0.5, 25], NONE_TO_MAX)],
  ['claude-sonnet-5', claude([2, 0.2, 10], NONE_TO_MAX)],
  ['claude-opus-4-8', claude([5, 0.5, 25], NONE_TO_MAX)],
  ['claude-sonnet-4-6', claude([3, 0.3, 15], levels('none', 'low', 'medium', 'high', 'max'))],
  ['claude-haiku-4-5', { ...claude([1, 0.1, 5], { by: 'budget' }), contextWindow: 200_000, maxOutputTokens: 64_000 }],
  ['gpt-6.3-astra', gpt([8, 0.4, 40], LOW_TO_MAX)],
  ['gpt-6.2-sol', { ...gpt([2, 0.1, 10], LOW_TO_MAX), contextWindow: 1_050_000, maxOutputTokens: 128_000 }],
  ['gpt-6.1-terra', gpt([1, 0.05, 5], NONE_TO_MAX)],
  ['gpt-6-luna', gpt([0.1, 0.01, 0.5], NONE_TO_MAX)],
  ['grok-4.7', grok([2, 0.5, 6], 500_000, levels('low', 'medium', 'high', 'xhigh'))],
  ['grok-4.3', grok([1.25, 0.2, 2.5], 1_000_000, levels('none', 'low', 'medium', 'high', 'xhigh'))],
]);

/** Safe assumptions, by name pattern, about models that are older or newer than the catalogue. */
const FAMILIES: [RegExp, ModelTraits][] = [
  [/^claude-[a-z]+-4(-[0-5])?$/, { maxOutputTokens: 32_000, thinking: { by: 'budget' } }],
  [/^claude-[a-z]+-[4-9]/, { maxOutputTokens: 64_000, thinking: LOW_TO_HIGH }],
  [/^(gpt-([5-9]|oss)|o[3-9])/, { thinking: LOW_TO_HIGH }],
];

const CLAUDE_FAMILIES = new Map(
  Object.entries({ opus: 'opus-5-6', sonnet: 'sonnet-5-6', haiku: 'haiku-5-5', fable: 'fable-5-2' }),
);

/**
 * Resolves a family such as `sonnet`, which a role may name in place of `PROVIDER/ID`, on the provider of `current`.
 * Returns undefined if `current` is not a Claude model, and the caller then keeps `current`.
 */
export function modelOfFamily(wanted: string, current = ''): string | undefined {
  const id = CLAUDE_FAMILIES.has(wanted) ? `claude-${CLAUDE_FAMILIES.get(wanted)}` : wanted;
  if (!id.startsWith('claude-') || id.includes('/')) return wanted;
  const provider = /^([^/]+)\/claude-/.exec(current)?.[1];
  return provider && `${provider}/${id}`;
}

/** What is known about a model. A gateway's `vendor/` prefix and a snapshot's date suffix are ignored. */
export function traitsOf(id: string): ModelTraits {
  const bare = id.replace(/^.*\//, '').replace(/-\d{4}-?\d{2}-?\d{2}$/, '');
  const name = bare.startsWith('claude-') ? bare.replaceAll('.', '-') : bare;
  return CATALOGUE.get(name) ?? FAMILIES.find(([family]) => family.test(name))?.[1] ?? {};
}

const FAMILY_OF_PROVIDER: Record<string, string | undefined> = { anthropic: 'claude-', openai: 'gpt-', xai: 'grok-' };

/** The catalogue's models of one provider, each as `PROVIDER/ID`. */
export function knownModels(provider: string): string[] {
  const family = FAMILY_OF_PROVIDER[provider];
  return [...CATALOGUE.keys()].filter((id) => family && id.startsWith(family)).map((id) => `${provider}/${id}`);
}
